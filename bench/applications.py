"""Times whole applications in turns with ONNX Runtime, from files with no size fixed.

It exports the models once, into its cache. Speech needs espeak-ng.
"""

import argparse
import functools
import itertools
import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Tokenizer

import tunefarm
from bench import quantisers
from bench.architectures.decoder import greedy_tokens
from bench.harness import CACHE, alternate, error_of, peer_session, ratio_text, run_apart
from examples import speak, transcribe

FOLDER = CACHE / "applications"
SENTENCE = "The quick brown fox jumps over the lazy dog, and runs into the forest."


class Bench:
    def __init__(self, arguments: argparse.Namespace, state: Path) -> None:
        self.arguments, self.state = arguments, state

    def both(self, name: str | Path) -> tuple[Any, Any]:
        """ONNX Runtime's session, and ours."""
        model, threads = FOLDER / name, self.arguments.threads
        with tunefarm.Farm(state=self.state) as farm:
            if self.arguments.budget:
                farm.submit(model, threads=threads, budget=self.arguments.budget).wait()
            ours = farm.compile(model, threads=threads)
        return peer_session(model, threads), ours

    def race(self, case: str, theirs: Callable[[], object], ours: Callable[[], object]) -> None:
        times = alternate({"theirs": theirs, "ours": ours}, self.arguments.rounds, 0.01)
        report(case, times["theirs"], times["ours"])

    def race_runs(self, case: str, sessions: Sequence[Any], feeds: dict[str, Any]) -> None:
        self.race(case, *(functools.partial(one.run, None, feeds) for one in sessions))

    def minilm(self) -> None:
        sessions = self.both("minilm.onnx")
        for length in (8, 16, 32, 64, 128, 256, 512):
            ids = np.random.default_rng(0).integers(20_000, size=(1, length))
            feeds = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
            error = error_of(*(one.run(None, feeds) for one in sessions))
            self.race_runs(f"MiniLM, {length} tokens, within {error:.0e}", sessions, feeds)

    def smollm2(self, model: Path = Path("smollm2/model.onnx")) -> None:
        theirs, ours = self.both(model)
        manual = (Path(__file__).parents[1] / "docs/farm.md").read_text()
        prompt = (
            Tokenizer.from_file(str(FOLDER / "smollm2/tokenizer.json")).encode(manual).ids[:512]
        )

        def their_tokens(listener: Callable[[int], None]) -> None:
            for token in itertools.islice(greedy_tokens(theirs, prompt), 32):
                listener(token)

        rivals = (their_tokens, lambda listener: ours.generate(prompt, 32, on_token=listener))
        rounds = np.array([list(map(timed, rivals)) for _ in range(self.arguments.rounds)])
        tokens, times = rounds.transpose(2, 1, 0, 3)  # Each is by rival, round and token.
        same = np.sum(tokens[0, 0] == tokens[1, 0])
        report(f"{model.name}, a prompt of 512", *times[:, :, 0])
        report(f"{model.name}, a step, {same} of 32 tokens alike", *np.median(times[:, :, 1:], 2))

    def smollm2_int4(self) -> None:
        """In blocks of 32. ONNX Runtime may also round activations to bytes, its fastest way."""
        plain = quantisers.folded(FOLDER / "smollm2/model.onnx")
        self.smollm2(quantisers.four_bits(plain, {}, accuracy_level=4))

    def piper_and_whisper(self) -> None:
        voices = self.both("piper.onnx")
        feeds, rate = speak.for_piper(FOLDER / "piper.onnx", speak.phonemes_of(SENTENCE))
        feeds["scales"] *= [0, 1, 0]  # No noise.
        expected, actual = (one.run(None, feeds) for one in voices)
        self.race_runs(f"Piper, within {error_of(actual, expected):.0e}", voices, feeds)
        features = {"input_features": transcribe.features_of(actual[0].ravel(), rate)}
        encoders = self.both("whisper/encoder_model.onnx")
        theirs, ours = self.both("whisper/decoder_model_merged.onnx")
        words = Tokenizer.from_file(str(FOLDER / "whisper/tokenizer.json"))
        *start, end = map(words.token_to_id, [*transcribe.START, "<|endoftext|>"])

        def their_tokens() -> list[int]:
            (states,) = encoders[0].run(None, features)
            tokens = greedy_tokens(theirs, start, encoder_hidden_states=states)
            return [*itertools.takewhile(lambda token: token != end, tokens), end]

        def our_tokens() -> Any:
            (states,) = encoders[1].run(None, features)
            return ours.generate(start, 400, stop=end, inputs={"encoder_hidden_states": states})

        for tokens in (their_tokens, our_tokens):
            print(f"  heard:{words.decode(tokens())}")
        self.race("Whisper-tiny", their_tokens, our_tokens)

    def kokoro(self) -> None:
        np.zeros((510, 256), np.float32).tofile(voice := FOLDER / "plain_voice.bin")
        feeds, _ = speak.for_kokoro(FOLDER / "kokoro.onnx", speak.phonemes_of(SENTENCE), voice)
        self.race_runs("Kokoro", self.both("kokoro.onnx"), feeds)

    def detector(self) -> None:
        sessions = self.both("detector.onnx")
        feeds = {"image": np.random.default_rng(0).random((3, 480, 640), np.float32)}
        expected, actual = (one.run(None, feeds) for one in sessions)
        case = f"Faster R-CNN, {len(actual[0])} boxes within {error_of(actual, expected):.0e}"
        self.race_runs(case, sessions, feeds)


def timed(generate: Callable[[Callable[[int], None]], object]) -> tuple[list[int], Any]:
    """The tokens, and the milliseconds that each took."""
    tokens, stamps = [], [time.perf_counter()]

    def listen(token: int) -> None:
        tokens.append(token)
        stamps.append(time.perf_counter())

    generate(listen)
    return tokens, 1e3 * np.diff(stamps)


def report(case: str, theirs: Sequence[float], ours: Sequence[float]) -> None:
    print(f"{case}: {statistics.median(ours):.4g} ms, speed {ratio_text(theirs, ours)}", flush=True)


def main() -> None:
    cases = ["minilm", "smollm2", "smollm2_int4", "piper_and_whisper", "kokoro", "detector"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=cases, help=", ".join(cases))
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--budget", help="tune each model for so long")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    if not (FOLDER / "detector.onnx").exists():
        run_apart("export_applications.txt", "export_applications.py", FOLDER)
    with tempfile.TemporaryDirectory() as state:
        for case in arguments.cases:
            getattr(Bench(arguments, Path(state)), case)()


if __name__ == "__main__":
    main()
