"""Times products whose sizes leave tails against those of the next round size, in GFLOP/s."""

import argparse
import math
import statistics
import tempfile
from pathlib import Path

import onnx

from bench import models
from bench.harness import Peer, alternate, ratio_text, tunefarm
from bench.library import Library

PAIRS = [((127, 509, 251), (128, 512, 256)), ((512, 768, 30522), (512, 768, 30528))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--budget", default="10s", help="for each product; 0 leaves them untuned")
    budget = parser.parse_args().budget
    command = ("compile",) if budget == "0" else ("tune", "--budget", budget)
    for pair in PAIRS:
        rivals, tensors = {}, []
        with tempfile.TemporaryDirectory() as name:
            for sizes in pair:
                path = Path(name) / "x".join(map(str, sizes))
                onnx.save(models.product(*sizes), path)
                tunefarm(*command, path, "-o", f"{path}.so", "--state", Path(name) / "state")
                library, inputs = Library(Path(f"{path}.so")), Peer(path).inputs
                tensors.append((inputs, library.run(inputs)))
                rivals[path.name] = library.bind(*tensors[-1])
        times = alternate(rivals, 15).values()
        odd, even = (
            [2e-6 * math.prod(s) / t for t in ts] for s, ts in zip(pair, times, strict=True)
        )
        name, round_name = rivals
        share = ratio_text(odd, even)
        print(f"{name}: {statistics.median(odd):.1f} GFLOP/s, {share} of {round_name}")


if __name__ == "__main__":
    main()
