"""Times a tuned 128x768x3072 product on one thread, alternating with a loop at the FMA peak."""

import argparse
import tempfile
from pathlib import Path

from bench import models
from bench.harness import Peer, print_shares_of_peak, tunefarm
from bench.library import Library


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
    outputs = library.run(peer.inputs)
    rivals = {"tunefarm": library.bind(peer.inputs, outputs), "ONNX Runtime": peer.bind()}
    print_shares_of_peak(rivals, job["tasks"][0]["flops"], job["target"], rounds=50)


if __name__ == "__main__":
    main()
