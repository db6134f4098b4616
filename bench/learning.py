"""What the ranking model is worth: the trials that a search needs with it, and without.

Each search starts from its own database, and the libraries that they give are timed in turns.
"""

import argparse
import itertools
import statistics
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import onnx

from bench import models
from bench.harness import Peer, alternate, tunefarm
from bench.library import Library

# A search's name, and its flags. The last sets the level that the others must reach.
SEARCHES: dict[str, tuple[object, ...]] = {
    f"{name}, {trials} trials": (*flags, "--trials", trials)
    for name, flags, ladder in (
        ("learned", (), (32, 64, 128)),
        ("unlearned", ("--no-learning",), (32, 64, 128, 256)),
    )
    for trials in ladder
}

# Few tasks have a default that is a tenth off their best. These are among the furthest.
TASKS: dict[str, Callable[[], onnx.ModelProto]] = {
    "conv3x3": lambda: models.convolution(64, 28),
    "depthwise": lambda: models.convolution(384, 14, group=384),
}

# For ResNet-18: from about what timing its defaults takes, to where its gains level off.
BUDGETS = ("3s", "5s", "7s", "10s")


def speeds_over_default(
    model: Path, libraries: dict[tuple[str, int], Path], threads: int, folder: Path
) -> dict[str, list[float]]:
    """For each name, the speed of each seed's library over the untuned one's."""
    tunefarm("compile", model, "-o", folder / "untuned.so", "--threads", threads, "--state", folder)
    inputs = Peer(model).inputs
    loaded = {key: Library(path) for key, path in libraries.items()}
    untuned = Library(folder / "untuned.so")
    outputs = untuned.run(inputs)
    calls = {str(key): library.bind(inputs, outputs) for key, library in loaded.items()}
    times = alternate(calls | {"untuned": untuned.bind(inputs, outputs)}, 60, settle=0.001)
    speeds = defaultdict(list)
    for key in libraries:
        rounds = zip(times["untuned"], times[str(key)], strict=True)
        speeds[key[0]].append(statistics.median(a / b for a, b in rounds))
    return speeds


def print_speeds(speeds: dict[str, list[float]]) -> None:
    for name, found in speeds.items():
        spread = f"{min(found):.3f} to {max(found):.3f}"
        print(f"  {name:28} {statistics.median(found):.3f} ({spread})", flush=True)


def tuned(model: Path, state: Path, threads: int, seed: int, *flags: object) -> Path:
    library = state.with_suffix(".so")
    common = ("--threads", threads, "--seed", seed, "--state", state, "-o", library)
    tunefarm("tune", model, *common, *flags)
    return library


def compare_searches(model: Path, arguments: argparse.Namespace, folder: Path) -> None:
    libraries = {
        (name, seed): tuned(model, folder / f"{number}-{seed}", arguments.threads, seed, *flags)
        for seed in range(arguments.seeds)
        for number, (name, flags) in enumerate(SEARCHES.items())
    }
    print_speeds(speeds_over_default(model, libraries, arguments.threads, folder))


def compare_databases(arguments: argparse.Namespace, folder: Path) -> None:
    """The two models have the same layers, but share no convolution's sizes."""
    known, model = folder / "known.onnx", folder / "new.onnx"
    onnx.save(models.resnet18(side=160), known)
    onnx.save(models.resnet18(side=128), model)
    threads, seeds = arguments.threads, range(arguments.seeds)
    tuned(known, folder / "known", threads, 0, "--budget", "40s")
    libraries = {}
    for budget, start, seed in itertools.product(BUDGETS, ("empty", "warm"), seeds):
        state = folder / f"{start}-{budget}-{seed}"
        if start == "warm":
            subprocess.run(["cp", "-a", folder / "known", state], check=True)
        library = tuned(model, state, threads, seed, "--budget", budget)
        libraries[f"{start} database, {budget}", seed] = library
    print_speeds(speeds_over_default(model, libraries, threads, folder))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    cases = [*TASKS, "warm"]
    parser.add_argument("cases", nargs="*", default=cases, help=", ".join(cases))
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()
    print("speed over the default's: the median of the seeds, and the least and the most")
    for case in arguments.cases:
        print(case)
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            if case == "warm":
                compare_databases(arguments, folder)
            else:
                onnx.save(TASKS[case](), folder / "model.onnx")
                compare_searches(folder / "model.onnx", arguments, folder)


if __name__ == "__main__":
    main()
