"""Scores the search on recorded spaces: a folder of cache files, named KERNEL-DEVICE.json.gz.

A score is a space's best time over the best that the search has found.
"""

import argparse
import gzip
import json
import statistics
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench.harness import tunefarm


def scores_on(space: Path, marks: list[int], seeds: range, flags: list[object]) -> list[float]:
    """The mean over the seeds, after each of `marks` trials."""
    cache = json.loads(gzip.decompress(space.read_bytes()))["cache"]
    times = {key: one["time"] for key, one in cache.items() if not isinstance(one["time"], str)}

    def found(seed: int) -> list[float]:
        tried = tunefarm("replay", space, "--trials", marks[-1], "--seed", seed, *flags)["tried"]
        return [min(times.get(key, float("inf")) for key in tried[:mark]) for mark in marks]

    with ThreadPoolExecutor(2) as pool:
        runs, best = list(pool.map(found, seeds)), min(times.values())
    return [statistics.mean(best / ms for ms in at_mark) for at_mark in zip(*runs, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--under-way", type=int, default=1, help="trials at a time")
    parser.add_argument("--only", choices=["from nothing", "from the other devices"])
    arguments = parser.parse_args()
    spaces = sorted(arguments.folder.glob("*-*.json.gz"))
    for title, marks in (("from nothing", [25, 50, 100]), ("from the other devices", [10, 25])):
        if arguments.only not in (None, title):
            continue
        print(f"{title:32}", *(f"{mark:6}" for mark in marks))
        rows = []
        for space in spaces:
            flags: list[object] = ["--under-way", arguments.under_way]
            if title != "from nothing":
                kin = space.parent.glob(space.name.partition("-")[0] + "-*.json.gz")
                flags += ["--learn-from", *sorted(set(kin) - {space})]
            rows.append(scores_on(space, marks, range(arguments.seeds), flags))
            print(f"  {space.name:30}", *(f"{score:6.3f}" for score in rows[-1]), flush=True)
        print(f"  {'mean':30}", *(f"{statistics.mean(c):6.3f}" for c in zip(*rows, strict=True)))


if __name__ == "__main__":
    main()
