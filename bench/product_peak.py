"""Times a tuned 128x768x3072 product on one thread, alternating with a loop at the FMA peak."""

import argparse
import ctypes
import functools
import statistics
import tempfile
from pathlib import Path

from bench import models
from bench.harness import BUILD, Peer, alternate, ratio_text, tunefarm
from bench.library import Library

PEAK_STEPS = 2_000_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--budget", default="20s")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        model = models.write("product", folder)
        flags = ("--threads", 1, "--budget", arguments.budget, "--state", folder / "state")
        job = tunefarm("tune", model, "-o", folder / "tuned.so", *flags)
        library, peer = Library(folder / "tuned.so"), Peer(model)
    loop = ctypes.CDLL(str(BUILD / "bench" / "libfma_peak.so")).fma_peak
    loop.restype, loop.argtypes = ctypes.c_double, [ctypes.c_int, ctypes.c_int64]
    peak = functools.partial(loop, int(job["target"][-1]))
    outputs = library.run(peer.inputs)
    rivals = {
        "FMA peak": lambda: peak(PEAK_STEPS),
        "tunefarm": lambda: library.run(peer.inputs, outputs),
        "ONNX Runtime": peer.run,
    }
    rates: dict[str, list[float]] = {}
    for rival, times in alternate(rivals, 50).items():
        flops = peak(PEAK_STEPS) if rival == "FMA peak" else job["tasks"][0]["flops"]
        rates[rival] = [flops / time / 1e6 for time in times]
        share = ratio_text(rates[rival], rates["FMA peak"])
        print(f"{rival:12} {statistics.median(rates[rival]):6.1f} GFLOP/s  {share} of the peak")


if __name__ == "__main__":
    main()
