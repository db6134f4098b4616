"""Times models untuned, and tuned from an empty database, alternating with ONNX Runtime."""

import argparse
import statistics
import tempfile
from pathlib import Path

from bench import models
from bench.harness import Peer, alternate, error_of, ratio_text, tunefarm
from bench.library import Library


def compare(model: Path, threads: int, arguments: argparse.Namespace) -> None:
    budget = arguments.budget
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        flags = (
            "--threads",
            threads,
            "--state",
            folder / "state",
            *(f"--dim={d}" for d in arguments.dim),
        )
        tunefarm("compile", model, "-o", folder / "untuned.so", *flags)
        job = tunefarm("tune", model, "-o", folder / "tuned.so", "--budget", budget, *flags)
        untuned, tuned = Library(folder / "untuned.so"), Library(folder / "tuned.so")
    peer = Peer(model, threads)
    settings = (setting.split("=") for setting in arguments.dim + arguments.at)
    peer.resize({name: int(size.split("..")[-1]) for name, size in settings})
    rivals = {
        "peer": peer.run,
        "untuned": lambda: untuned.run(peer.inputs),
        "tuned": lambda: tuned.run(peer.inputs),
    }
    times = alternate(rivals, arguments.rounds)
    effort = f"{job['trials']} trials in {budget}, {job['failures']} failed"
    print(f"{model.stem}, {job['target']}, threads={threads}, {effort}")
    print(f"  ONNX Runtime {statistics.median(times['peer']):7.2f} ms")
    for kind, library in (("untuned", untuned), ("tuned", tuned)):
        print(
            f"  {kind:12} {statistics.median(times[kind]):7.2f} ms"
            f"  {ratio_text(times[kind], times['peer'])} of its time,"
            f" outputs within {error_of(library.run(peer.inputs), peer.run()):.1e}",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    names = ", ".join(models.MODELS)
    parser.add_argument("models", nargs="*", default=["resnet18"], help=f"ONNX files, or {names}")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--budget", default="60s")
    parser.add_argument("--dim", action="append", default=[], help="as for tunefarm")
    parser.add_argument("--at", action="append", default=[], help="NAME=N, within a range of --dim")
    parser.add_argument("--rounds", type=int, default=20)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name in arguments.models:
            model = models.write(name, Path(folder)) if name in models.MODELS else Path(name)
            for threads in arguments.threads:
                compare(model, threads, arguments)


if __name__ == "__main__":
    main()
