"""Runs examples/kernels/product_in_c.py as it is, and again with Kernel Tuner's import.

Each time includes the tuner's start, which for tunefarm is that of a new database.
"""

import argparse
import contextlib
import io
import os
import statistics
import tempfile
import time
import warnings
from collections.abc import Callable
from typing import Any

import kernel_tuner

import tunefarm
from bench.harness import BUILD

SCRIPT = (BUILD.parent / "examples/kernels/product_in_c.py").read_text()
ROUNDS = 9


def run_script(tune: Callable[..., Any]) -> dict[str, Any]:
    """Its variables, with the call's own arguments as "call", and its length as "seconds"."""
    found: dict[str, Any] = {}

    def tune_kernel(*arguments: Any, **options: Any) -> Any:
        started = time.monotonic()
        tuned = tune(*arguments, **options)
        found.update(call=(arguments, options), seconds=time.monotonic() - started)
        return tuned

    found["tune_kernel"] = tune_kernel
    with contextlib.redirect_stdout(io.StringIO()):
        exec(SCRIPT.replace("from tunefarm import tune_kernel", ""), found)
    return found


def time_again(found: dict[str, Any], compiler: str) -> float:
    """Its winner, by Kernel Tuner's own timing."""
    (*arguments, parameters), options = found["call"]
    winner = {name: [found["environment"]["best_config"][name]] for name in parameters}
    options = options | {"compiler": compiler, "quiet": True, "iterations": 300}
    (result,), _ = kernel_tuner.tune_kernel(*arguments, winner, **options)
    return float(statistics.median(result["times"]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--compiler", default="clang++-19", help="Kernel Tuner's")
    compiler = parser.parse_args().compiler
    warnings.simplefilter("ignore")  # Kernel Tuner's, about block sizes that C does not have.
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        cores = os.sched_getaffinity(0)
        tuners = {
            "tunefarm": lambda *a, **k: tunefarm.tune_kernel(*a, **k, state=folder),
            "Kernel Tuner": lambda *a, **k: kernel_tuner.tune_kernel(*a, **k, compiler=compiler),
        }
        found = {name: run_script(tune) for name, tune in tuners.items()}
        os.sched_setaffinity(0, cores)
        again: dict[str, list[float]] = {name: [] for name in tuners}
        for _ in range(ROUNDS):  # Each with the compiler that it was tuned with.
            again["tunefarm"].append(time_again(found["tunefarm"], "clang++-19"))
            again["Kernel Tuner"].append(time_again(found["Kernel Tuner"], compiler))
    rates = {name: len(one["results"]) / one["seconds"] for name, one in found.items()}
    for name, one in found.items():
        winner = [one["environment"]["best_config"][name] for name in one["parameters"]]
        print(f"{name}: {len(one['results'])} configurations, {rates[name]:.1f} a second;", end=" ")
        print(f"its winner {winner} takes {statistics.median(again[name]):.4f} ms")
    ratios = [theirs / ours for ours, theirs in zip(*again.values(), strict=True)]
    print(f"tunefarm tunes {rates['tunefarm'] / rates['Kernel Tuner']:.2f} times as fast,", end=" ")
    print(f"and its winner runs {statistics.median(ratios):.2f} times as fast")


if __name__ == "__main__":
    main()
