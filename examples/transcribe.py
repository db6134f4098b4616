"""Writes down the English in the first 30 seconds of a 16-bit WAV file, with Whisper.

optimum-cli export onnx --model openai/whisper-tiny FOLDER
./dev example transcribe FOLDER speech.wav
"""

import argparse
import wave
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

import tunefarm

RATE, WINDOW, HOP, FRAMES, BANDS = 16_000, 400, 160, 3000, 80
START = ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]


def sound_of(path: Path) -> tuple[NDArray[Any], int]:
    with wave.open(str(path)) as file:
        rate = file.getframerate()
        frames = np.frombuffer(file.readframes(30 * rate), np.int16)
        return frames.reshape(-1, file.getnchannels()).mean(axis=1) / 32768, rate


def features_of(sound: NDArray[Any], rate: int) -> NDArray[Any]:
    """A spectrogram on the mel scale, which is linear up to 1 kHz, at 15, and then logarithmic."""
    samples = np.fft.irfft(np.fft.rfft(sound), len(sound) * RATE // rate) * RATE / rate
    padded = np.pad(np.pad(samples, (0, FRAMES * HOP - len(samples))), WINDOW // 2, "reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, WINDOW)[::HOP][:FRAMES]
    power = np.abs(np.fft.rfft(frames * np.hanning(WINDOW + 1)[:-1])) ** 2
    mels = np.linspace(0, 15 + 27 * np.log(8) / np.log(6.4), BANDS + 2)
    edges = np.where(mels < 15, mels * 1000 / 15, 1000 * 6.4 ** ((mels - 15) / 27))
    hertz = np.fft.rfftfreq(WINDOW, 1 / RATE)
    triangles = np.lib.stride_tricks.sliding_window_view(edges, 3)
    filters = [np.interp(hertz, three, [0, 2 / np.ptp(three), 0]) for three in triangles]
    levels = np.log10(np.maximum(np.array(filters) @ power.T, 1e-10))
    return np.array([np.maximum(levels, levels.max() - 8) / 4 + 1], np.float32)


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("recording", type=Path)
    arguments = parser.parse_args()
    encoder = tunefarm.compile(arguments.folder / "encoder_model.onnx")
    decoder = tunefarm.compile(arguments.folder / "decoder_model_merged.onnx")
    tokenizer = Tokenizer.from_file(str(arguments.folder / "tokenizer.json"))
    (states,) = encoder.run(None, {"input_features": features_of(*sound_of(arguments.recording))})
    tokens = decoder.generate(
        [tokenizer.token_to_id(word) for word in START],
        400,
        stop=tokenizer.token_to_id("<|endoftext|>"),
        inputs={"encoder_hidden_states": states},
    )
    print(tokenizer.decode(tokens).strip())


if __name__ == "__main__":
    main()
