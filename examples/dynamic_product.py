"""One job tunes relu([192, m, k] x [192, k, m]) for all m up to 256 and k up to 128.

The one library that it gives then runs at several sizes. The model also holds a weight that nothing
uses, as exports from PyTorch often do.

Usage: ./dev example dynamic_product [--budget 60s]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from bench.harness import Peer, error_of, tunefarm
from bench.library import Library
from bench.models import Net

RANGES = ("--dim", "m=1..256", "--dim", "k=1..128")


def batch_product() -> onnx.ModelProto:
    net = Net({"a": [192, "m", "k"], "b": [192, "k", "m"]})
    net.weights.append(numpy_helper.from_array(np.array(7), "aten::add__7.num_batches_tracked"))
    return net.model(net.node("Relu", net.node("MatMul", "a", "b")))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--budget", default="60s")
    budget = parser.parse_args().budget
    with tempfile.TemporaryDirectory() as name:
        model, output = Path(name) / "product.onnx", Path(name) / "product.so"
        onnx.save(batch_product(), model)
        flags = ("-o", output, "--budget", budget, "--state", Path(name) / "state")
        job = tunefarm("tune", model, *RANGES, *flags)
        library, peer = Library(output), Peer(model)
    print(f"{job['trials']} trials, {job['failures']} failed, in these bands of sizes:")
    for task in job["tasks"]:
        print(f"  {task['sizes']}: {task['trials']} trials")

    for m, k in [(100, 64), (1, 1), (7, 128), (256, 3), (257, 64)]:
        peer.resize({"m": m, "k": k})
        try:
            error = error_of(library.run(peer.inputs), peer.run())
            print(f"m={m}, k={k}: differs from ONNX Runtime by {error:.1e}")
        except RuntimeError as refusal:
            print(f"m={m}, k={k}: {refusal}")


if __name__ == "__main__":
    main()
