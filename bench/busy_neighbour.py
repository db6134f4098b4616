"""Times models on all the cores, alone and while another process keeps one core busy."""

import argparse
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from bench import models
from bench.harness import Peer, ratio_text, tunefarm
from bench.library import Library


def mean_ms(run: Callable[[], object], seconds: float = 0.25) -> float:
    """A mean, since a median would hide the runs that lose a whole time slice."""
    run()
    started, runs = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - started) < seconds:
        run()
        runs += 1
    return 1e3 * elapsed / runs


def compare(name: str, neighbour: subprocess.Popen[bytes], folder: Path) -> None:
    model, threads = models.write(name, folder), len(os.sched_getaffinity(0))
    flags = [f"--dim={dim}" for dim in models.dims_of(model)]
    tunefarm("compile", model, "-o", folder / "m.so", "--state", folder / "state", *flags)
    ours, peer = Library(folder / "m.so"), Peer(model, threads, models.dims_of(model))
    outputs = ours.run(peer.inputs)
    rivals = {"tunefarm": ours.bind(peer.inputs, outputs), "ONNX Runtime": peer.bind()}
    times: dict[tuple[str, bool], list[float]] = {}
    for _ in range(8):
        for busy in (True, False):
            neighbour.send_signal(signal.SIGCONT if busy else signal.SIGSTOP)
            for rival, run in rivals.items():
                times.setdefault((rival, busy), []).append(mean_ms(run))
    print(f"{name}, untuned, threads={threads}")
    for rival in rivals:
        alone, beside = times[rival, False], times[rival, True]
        print(
            f"  {rival:12} {statistics.median(alone):6.2f} ms alone;"
            f" beside it, {ratio_text(beside, alone)} times as long"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["mobilenet_v2", "minilm", "resnet50"])
    names = parser.parse_args().models
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as neighbour:
        try:
            for name in names:
                neighbour.send_signal(signal.SIGSTOP)
                with tempfile.TemporaryDirectory() as folder:
                    compare(name, neighbour, Path(folder))
        finally:
            neighbour.kill()


if __name__ == "__main__":
    main()
