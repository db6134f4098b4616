"""Gives tunefarm a fiftieth of the time that TVM MetaSchedule took, and times both results.

The first run takes over an hour. TVM's databases stay in --cache, and later runs only time them.
"""

import argparse
import statistics
import tempfile
from pathlib import Path

from bench import models
from bench.harness import CACHE, Peer, alternate, error_of, ratio_text, tunefarm
from bench.library import Library
from bench.metaschedule import MetaSchedule

TRIALS = {"product": 256, "conv3x3": 256, "conv1x1": 256, "depthwise": 256, "resnet18": 1400}
SHARE_OF_TIME = 1 / 50


def compare(name: str, arguments: argparse.Namespace, folder: Path) -> None:
    model, threads = models.write(name, folder), arguments.threads
    theirs = MetaSchedule(model, threads, TRIALS[name], arguments.cache)
    flags = ("--threads", threads, "--state", folder / "state", "-o", folder / "tuned.so")
    job = tunefarm("tune", model, "--budget", f"{theirs.seconds * SHARE_OF_TIME:.2f}s", *flags)

    ours, peer = Library(folder / "tuned.so"), Peer(model, threads)
    outputs = ours.run(peer.inputs)
    theirs.feed(peer.inputs)
    rivals = {"TVM": theirs.run, "ONNX Runtime": peer.bind()}
    # TVM's threads spin for a good while after a run.
    times = alternate(rivals | {"tunefarm": ours.bind(peer.inputs, outputs)}, 20, settle=0.3)

    print(f"{name}, threads={threads}; ONNX Runtime takes", end=" ")
    print(f"{statistics.median(times['ONNX Runtime']):.3f} ms")
    efforts = {
        "TVM": (theirs.trials, theirs.seconds, [theirs.run().numpy()]),
        "tunefarm": (job["trials"], job["seconds"], outputs),
    }
    for tuner, (trials, seconds, results) in efforts.items():
        print(
            f"  {tuner:8} {trials:5} trials in {seconds:6.1f} s, {trials / seconds:5.2f} a second;"
            f" {statistics.median(times[tuner]):.3f} ms, within {error_of(results, peer.run()):.1e}"
        )
    rate = job["trials"] / job["seconds"] / (theirs.trials / theirs.seconds)
    print(
        f"  {ratio_text(times['TVM'], times['tunefarm'])} times TVM's speed,"
        f" in 1/{theirs.seconds / job['seconds']:.0f} of its time,"
        f" at {rate:.0f} times its candidates a second",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(TRIALS), help=", ".join(TRIALS))
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--cache", type=Path, default=CACHE)
    arguments = parser.parse_args()
    for name in arguments.models:
        with tempfile.TemporaryDirectory() as folder:
            compare(name, arguments, Path(folder))


if __name__ == "__main__":
    main()
