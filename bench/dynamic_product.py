"""Times one library for a whole range of sizes against ONNX Runtime, and against a library that is
tuned for each size alone. The sizes are drawn at random; tuning times only three in each band."""

import argparse
import random
import statistics
import tempfile
from pathlib import Path

import onnx

from bench.harness import Peer, alternate, error_of, tunefarm
from bench.library import Library
from examples.dynamic_product import RANGES, batch_product


def draw_sizes(count: int, seed: int) -> list[tuple[int, int]]:
    """Half are uniform over the ranges, and half uniform in their logarithms."""
    draw = random.Random(seed)
    uniform = [(draw.randint(1, 256), draw.randint(1, 128)) for _ in range(count // 2)]
    small = [(int(257 ** draw.random()), int(129 ** draw.random())) for _ in range(count // 2)]
    return sorted(uniform + small)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--budget", default="60s")
    parser.add_argument("--budget-for-each", default="10s")
    parser.add_argument("--sizes", type=int, default=12)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--threads", type=int, default=2)
    arguments = parser.parse_args()
    ratios: dict[str, list[float]] = {"ONNX Runtime": [], "tuned alone": []}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        model = folder / "product.onnx"
        onnx.save(batch_product(), model)

        def tuned(stem: str, budget: str, *flags: str) -> Library:
            setting = ("--threads", arguments.threads, "--state", folder / "state", *flags)
            tunefarm("tune", model, "-o", folder / stem, "--budget", budget, *setting)
            return Library(folder / stem)

        dynamic, peer = tuned("all.so", arguments.budget, *RANGES), Peer(model, arguments.threads)
        print("   m    k   dynamic ms   over ONNX Runtime   over tuned alone   error")
        for m, k in draw_sizes(arguments.sizes, arguments.seed):
            alone = tuned(f"{m}x{k}.so", arguments.budget_for_each, f"--dim=m={m}", f"--dim=k={k}")
            peer.resize({"m": m, "k": k})
            outputs = dynamic.run(peer.inputs)
            error = error_of(outputs, peer.run())
            rivals = {
                "dynamic": dynamic.bind(peer.inputs, outputs),
                "ONNX Runtime": peer.bind(outputs),
                "tuned alone": alone.bind(peer.inputs, outputs),
            }
            times = alternate(rivals, 30)
            for rival, found in ratios.items():
                pairs = zip(times["dynamic"], times[rival], strict=True)
                found.append(statistics.median(ours / theirs for ours, theirs in pairs))
            print(
                f"{m:4} {k:4} {statistics.median(times['dynamic']):12.3f}"
                f" {ratios['ONNX Runtime'][-1]:19.2f} {ratios['tuned alone'][-1]:18.2f}"
                f" {error:7.0e}",
                flush=True,
            )
    for rival, found in ratios.items():
        print(f"geometric mean of its time over {rival}: {statistics.geometric_mean(found):.3f}")


if __name__ == "__main__":
    main()
