"""Self-attention with a mistake in it, the error that names the node, and the mended model.

The sequence has 64 positions of 1,024 values, split among 64 heads. Its author reshaped Q and K
into heads, and forgot V. They also wanted it on a GPU, for which the emulator stands in.

Usage: ./dev example attention [--budget 10s]
"""

import argparse
import tempfile
from pathlib import Path

import onnx

from bench.harness import Peer, emulate, error_of, tunefarm
from bench.library import Library
from bench.models import Net

SEQUENCE, HIDDEN, HEADS = 64, 1024, 64


def attention(reshape_v: bool) -> onnx.ModelProto:
    net = Net({"x": [SEQUENCE, HIDDEN]})

    def named(name: str, op: str, *inputs: str, **attributes: object) -> str:
        output = net.node(op, *inputs, **attributes)
        net.nodes[-1].name = name
        return output

    def project(name: str, reshape: bool = True) -> str:
        named(f"{name}_proj", "MatMul", "x", net.weight(HIDDEN, HIDDEN, scale=HIDDEN**-0.5))
        net.nodes[-1].output[0] = name
        return net.node("Reshape", name, net.integers(SEQUENCE, HEADS, -1)) if reshape else name

    q = named("q_heads", "Transpose", project("q"), perm=[1, 2, 0])
    k = named("k_heads", "Transpose", project("k"), perm=[1, 0, 2])
    v = named("v_heads", "Transpose", project("v", reshape_v), perm=[1, 2, 0])
    scores = net.node("Mul", net.node("MatMul", k, q), net.constant((HIDDEN / HEADS) ** -0.5))
    mixed = net.node("MatMul", v, net.node("Softmax", scores, axis=1))
    by_position = net.node("Transpose", mixed, perm=[2, 0, 1])
    return net.model(net.node("Reshape", by_position, net.integers(SEQUENCE, HIDDEN)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--budget", default="10s")
    budget = parser.parse_args().budget
    with tempfile.TemporaryDirectory() as name:
        model, library = Path(name) / "attention.onnx", Path(name) / "attention.so"
        flags = ("-o", library, "--budget", budget, "--state", Path(name) / "state")

        onnx.save(attention(reshape_v=False), model)
        try:
            tunefarm("tune", model, *flags)
        except RuntimeError as refusal:
            print(f"With V left as it was:\n\n{refusal}")

        onnx.save(attention(reshape_v=True), model)
        job = tunefarm("tune", model, *flags)
        peer = Peer(model)
        error = error_of(Library(library).run(peer.inputs), peer.run())

        on_gpu = Path(name) / "attention_cuda.so"
        tunefarm("compile", model, "-o", on_gpu, "--target", "cuda:sm_80", *flags[-2:])
        emulated = error_of(emulate(on_gpu, peer.feeds), peer.run())
    print(f"Mended, it tuned: {job['trials']} trials, {job['failures']} failed.")
    print(f"Its output differs from ONNX Runtime's by {error:.1e}")
    print(f"Compiled for CUDA and emulated, it differs by {emulated:.1e}")


if __name__ == "__main__":
    main()
