"""Tunes a ResNet-18 with seeded weights, and prints its latency before and after."""

import argparse
import shutil
import statistics
import subprocess

from bench import models
from bench.harness import BUILD, TUNEFARM, Peer, alternate, error_of, tunefarm
from bench.library import Library


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--budget", default="60s")
    budget = parser.parse_args().budget
    folder = BUILD / "demo"
    shutil.rmtree(folder, ignore_errors=True)
    model = models.write("resnet18", folder)
    before, after, state = folder / "untuned.so", folder / "resnet18.so", folder / "state"

    threads = tunefarm("compile", model, "-o", before, "--state", state)["threads"]
    tune = ["tune", str(model), "-o", str(after), "--budget", budget, "--state", str(state)]
    print("\n$ tunefarm", *tune, flush=True)
    if status := subprocess.run([TUNEFARM, *tune], check=False).returncode:
        raise SystemExit(status)

    peer, untuned, tuned = Peer(model, threads), Library(before), Library(after)
    rivals = {
        "before tuning": lambda: untuned.run(peer.inputs),
        "after tuning": lambda: tuned.run(peer.inputs),
        "ONNX Runtime": peer.run,
    }
    print(f"\nResNet-18 with threads={threads}, timed in turns:")
    for name, times in alternate(rivals, 15).items():
        print(f"  {name:14} {statistics.median(times):6.2f} ms")
    error = error_of(tuned.run(peer.inputs), peer.run())
    print(f"The outputs differ from ONNX Runtime's by {error:.0e} of the largest.")


if __name__ == "__main__":
    main()
