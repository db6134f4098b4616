"""ViT-Tiny's first layer compiles untuned for every GPU, and a schedule that is too big does not.

The layer is a convolution of a 224 x 224 image with 192 filters of 16 x 16, at a stride of 16.

Usage: ./dev example patch_embedding
"""

import tempfile
from pathlib import Path

import onnx

from bench.harness import ARCHITECTURES, Peer, emulate, error_of, tunefarm
from bench.models import Net


def patch_embedding() -> onnx.ModelProto:
    net = Net({"image": [1, 3, 224, 224]})
    filters, bias = net.weight(192, 3, 16, 16, scale=768**-0.5), net.weight(192)
    patches = net.node("Conv", "image", filters, bias, strides=[16, 16])
    return net.model(net.node("Transpose", patches, perm=[0, 2, 3, 1]))


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        model, library = Path(name) / "patches.onnx", Path(name) / "patches.so"
        onnx.save(patch_embedding(), model)
        peer = Peer(model)
        command = ("compile", model, "-o", library, "--state", Path(name) / "state", "--target")
        for target in ARCHITECTURES:
            tasks = tunefarm(*command, target)["tasks"]
            error = error_of(emulate(library, peer.feeds), peer.run())
            print(f"{target}: compiled untuned, and differs from ONNX Runtime by {error:.1e}")

        schedule = Path(__file__).with_suffix(".schedule")
        try:
            tunefarm(*command, "cuda:sm_86", "--hand-schedule", f"{tasks[0]['key']}={schedule}")
        except RuntimeError as refusal:
            print(f"\nWith {schedule.name}:\n\n{refusal}")


if __name__ == "__main__":
    main()
