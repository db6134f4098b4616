"""Times whole applications in turns with ONNX Runtime, from files with no size fixed.

It exports the models once, into its cache. Speech needs espeak-ng.
"""

import argparse
import functools
import itertools
import statistics
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from tokenizers import Tokenizer

import tunefarm
from bench import quantisers
from bench.architectures.decoder import greedy_tokens
from bench.harness import CACHE, alternate, error_of, peer_session, ratio_text, run_apart
from bench.llama_cpp_peer import LlamaCpp
from examples import speak, transcribe

Decoder = Callable[[Sequence[int]], Iterator[int]]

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

    def race_decoders(self, model: Path, others: dict[str, Decoder]) -> float:
        """Returns the milliseconds of our step."""
        theirs, ours = self.both(model)
        manual = (Path(__file__).parents[1] / "docs/farm.md").read_text()
        words = Tokenizer.from_file(str(FOLDER / "smollm2/tokenizer.json"))
        prompt = words.encode(manual).ids[:512]
        rivals = {"ONNX Runtime": functools.partial(greedy_tokens, theirs)} | others

        def their_tokens(decoder: Decoder, on_token: Callable[[int], None]) -> None:
            for token in itertools.islice(decoder(prompt), 32):
                on_token(token)

        runs = [functools.partial(ours.generate, prompt, 32)]
        runs += [functools.partial(their_tokens, decoder) for decoder in rivals.values()]
        rounds = np.array([list(map(timed, runs)) for _ in range(self.arguments.rounds)])
        tokens, times = rounds.transpose(2, 1, 0, 3)  # Each is by rival, round and token.
        steps = np.median(times[:, :, 1:], 2)
        for i, name in enumerate(rivals, 1):
            print(
                f"{model.name} and {name}: {sum(tokens[i, 0] == tokens[0, 0])} of 32 tokens alike"
            )
            report("  a prompt of 512", times[i, :, 0], times[0, :, 0])
            report("  a step", steps[i], steps[0])
        return float(np.median(steps[0]))

    def smollm2(self) -> None:
        self.race_decoders(Path("smollm2/model.onnx"), {})

    def smollm2_int4(self) -> None:
        """In blocks of 32, and at the accuracy_level that is ONNX Runtime's fastest."""
        plain = quantisers.folded(FOLDER / "smollm2/model.onnx")
        model = quantisers.four_bits(plain, {}, accuracy_level=4)
        peer = LlamaCpp(FOLDER / "smollm2", self.arguments.threads)
        step = self.race_decoders(model, {"llama.cpp": peer.greedy_tokens})
        rate, most = step_bytes(model, 528) / step / 1e6, bandwidth(self.arguments.threads) / 1e9
        print(f"a step reads {rate:.1f} GB/s, which is {rate / most:.0%} of the memory's bandwidth")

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


def step_bytes(model: Path, length: int) -> int:
    """Of the products' weights and scales, and of a cache of that length."""
    graph = onnx.load(model).graph
    taken = {name for node in graph.node if "MatMul" in node.op_type for name in node.input}
    pasts = [port.type.tensor_type.shape.dim for port in graph.input if "past" in port.name]
    weights = sum(len(tensor.raw_data) for tensor in graph.initializer if tensor.name in taken)
    return weights + sum(4 * length * shape[1].dim_value * shape[3].dim_value for shape in pasts)


def bandwidth(threads: int) -> float:
    """The most bytes that so many threads read in a second, from far beyond the caches."""
    parts = np.ones((threads, 1 << 27), np.int32)
    with ThreadPoolExecutor(threads) as pool:
        seconds = timeit.repeat(lambda: list(pool.map(np.max, parts)), number=1, repeat=9)
    return parts.nbytes / min(seconds)


def timed(generate: Callable[..., object]) -> tuple[list[int], Any]:
    """The tokens, and the milliseconds that each took."""
    tokens, stamps = [], [time.perf_counter()]

    def listen(token: int) -> None:
        tokens.append(token)
        stamps.append(time.perf_counter())

    generate(on_token=listen)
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
