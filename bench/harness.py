"""What the benchmarks share: running the programs, the peer, and timing by alternation."""

import json
import statistics
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from bench.library import Floats

BUILD = Path(__file__).resolve().parent.parent / "build"
TUNEFARM = BUILD / "bin" / "tunefarm"


def tunefarm(*arguments: object) -> Any:
    """Runs a command, and returns its JSON."""
    command = [str(word) for word in (TUNEFARM, *arguments, "--json")]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise RuntimeError(done.stderr)
    return json.loads(done.stdout)


class Peer:
    """ONNX Runtime, with all its optimisations, and seeded inputs for the model."""

    def __init__(self, model: Path, threads: int = 1) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        # It spins within a run as usual, but not between runs, where its rival is being timed.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self.session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        random = np.random.default_rng(1)
        self.feeds: dict[str, Floats] = {
            i.name: np.array(random.standard_normal(i.shape), np.float32)
            for i in self.session.get_inputs()
        }
        self.inputs = list(self.feeds.values())

    def run(self) -> list[Floats]:
        return list(self.session.run(None, self.feeds))


def error_of(actual: Sequence[Floats], expected: Sequence[Floats]) -> float:
    """The largest difference, as a share of the largest expected output. NaN if either has one."""
    if [a.shape for a in actual] != [e.shape for e in expected]:
        raise ValueError(
            f"shapes {[a.shape for a in actual]} are not {[e.shape for e in expected]}"
        )
    shares = [np.abs(a - e).max() / np.abs(e).max() for a, e in zip(actual, expected, strict=True)]
    return float(np.max(shares))


def alternate(rivals: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, list[float]]:
    """Milliseconds for each rival in each round: the median of three runs, after one to warm up."""
    times: dict[str, list[float]] = {name: [] for name in rivals}
    for _ in range(rounds):
        for name, run in rivals.items():
            run()
            stamps = [time.perf_counter()]
            for _ in range(3):
                run()
                stamps.append(time.perf_counter())
            times[name].append(1e3 * float(np.median(np.diff(stamps))))
    return times


def ratio_text(numerators: Sequence[float], denominators: Sequence[float]) -> str:
    """The median of the rounds' ratios, and its quartiles."""
    ratios = [a / b for a, b in zip(numerators, denominators, strict=True)]
    low, middle, high = statistics.quantiles(ratios)
    return f"{middle:.3f} ({low:.3f} to {high:.3f})"
