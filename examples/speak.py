"""Speaks a sentence into a WAV file, with a Piper voice or with Kokoro. It needs espeak-ng.

./dev example speak en_US-ljspeech-medium.onnx "Hello there." speech.wav
./dev example speak kokoro/model.onnx "Hello there." speech.wav --voice af_heart.bin

Piper's settings lie beside its model, as MODEL.json, and Kokoro's as tokenizer.json.
"""

import argparse
import json
import subprocess
import wave
from pathlib import Path
from typing import Any

import numpy as np

import tunefarm


def phonemes_of(text: str) -> str:
    command = ["espeak-ng", "-q", "--ipa", "-v", "en-us", "--stdin"]
    return ", ".join(subprocess.check_output(command, input=text, text=True).splitlines()) + "."


def for_piper(model: Path, phonemes: str) -> tuple[dict[str, Any], int]:
    """The model's inputs, and the samples that it makes for a second."""
    voice = json.loads(Path(f"{model}.json").read_text())
    ids = voice["phoneme_id_map"]
    sounds = "^_" + "".join(f"{sound}_" for sound in phonemes if sound in ids) + "$"
    scales = [voice["inference"][key] for key in ("noise_scale", "length_scale", "noise_w")]
    return {
        "input": np.array([[ids[sound][0] for sound in sounds]]),
        "input_lengths": np.array([len(sounds)]),
        "scales": np.array(scales, np.float32),
    }, voice["audio"]["sample_rate"]


def for_kokoro(model: Path, phonemes: str, voice: Path) -> tuple[dict[str, Any], int]:
    ids = json.loads(model.with_name("tokenizer.json").read_text())["model"]["vocab"]
    tokens = [ids[sound] for sound in phonemes if sound in ids]
    return {
        "input_ids": np.array([[0, *tokens, 0]]),
        "style": np.fromfile(voice, np.float32).reshape(-1, 1, 256)[len(tokens)],
        "speed": np.ones(1, np.float32),
    }, 24_000


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("text")
    parser.add_argument("output")
    parser.add_argument("--voice", type=Path, help="one of Kokoro's")
    arguments = parser.parse_args()
    given = (arguments.model, phonemes_of(arguments.text))
    inputs, rate = for_kokoro(*given, arguments.voice) if arguments.voice else for_piper(*given)
    sound = tunefarm.compile(arguments.model).run(None, inputs)[0]
    with wave.open(arguments.output, "wb") as file:
        file.setparams((1, 2, rate, 0, "NONE", ""))
        file.writeframes((sound.clip(-1, 1) * 32767).astype(np.int16).tobytes())


if __name__ == "__main__":
    main()
