"""Tunes ResNet-18 from an empty database, and reports candidates a second and the farm's memory."""

import argparse
import contextlib
import json
import subprocess
import tempfile
import time
from pathlib import Path

import psutil

from bench import models
from bench.harness import TUNEFARM


def resident_bytes(root: psutil.Process) -> int:
    """Of a process and all below it. A page that several share counts for each of them."""
    total = 0
    with contextlib.suppress(psutil.NoSuchProcess):
        for process in [root, *root.children(recursive=True)]:
            total += process.memory_info().rss
    return total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--budget", default="60s")
    parser.add_argument("--threads", nargs="+", default=["1", "2"])
    arguments = parser.parse_args()
    for threads in arguments.threads:
        with tempfile.TemporaryDirectory() as folder:
            model = models.write("resnet18", Path(folder))
            flags = [
                "--budget",
                arguments.budget,
                "--threads",
                threads,
                "--state",
                f"{folder}/state",
            ]
            command = [str(TUNEFARM), "tune", str(model), "--json", *flags]
            started, most = time.monotonic(), 0
            with subprocess.Popen(
                command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
            ) as tune:
                root = psutil.Process(tune.pid)
                while tune.poll() is None:
                    most = max(most, resident_bytes(root))
                    time.sleep(0.25)
                trials = json.loads(tune.communicate()[0])["trials"]
            seconds = time.monotonic() - started
        print(
            f"threads={threads}: {trials} candidates checked and timed in {seconds:.1f} s,"
            f" {trials / seconds:.1f} a second; at most {most / 2**20:.0f} MiB resident in all"
        )


if __name__ == "__main__":
    main()
