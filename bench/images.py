"""How closely a trained ResNet-50 follows itself in float32, once ONNX Runtime has quantised it.

It downloads timm/resnet50.a1_in1k. The images are crops of scikit-image's sample photographs.
"""

import importlib.metadata
import itertools
import tempfile
import urllib.request
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
import safetensors.numpy
from PIL import Image

from bench import quantisers
from bench.harness import Peer, tunefarm
from bench.library import Array, Library
from bench.models import Net

WEIGHTS = "https://huggingface.co/timm/resnet50.a1_in1k/resolve/main/model.safetensors"
PHOTOGRAPHS = ["astronaut.png", "chelsea.png", "coffee.png", "motorcycle_left.png", "rocket.jpg"]
SIDE = 224


def resnet50(weights: dict[str, Array]) -> onnx.ModelProto:
    net = Net({"image": [1, 3, SIDE, SIDE]})

    def layer(x: str, conv: str, norm: str, stride: int = 1) -> str:
        filters = weights[f"{conv}.weight"]
        pads = [filters.shape[-1] // 2] * 4
        x = net.node("Conv", x, net.constant(filters), strides=[stride] * 2, pads=pads)
        parts = ("weight", "bias", "running_mean", "running_var")
        constants = (net.constant(weights[f"{norm}.{part}"]) for part in parts)
        return net.node("BatchNormalization", x, *constants)

    x = net.node("Relu", layer("image", "conv1", "bn1", 2))
    x = net.node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for block in sorted(key.removesuffix(".conv3.weight") for key in weights if "conv3" in key):
        stride = 2 if block.endswith(".0") and block != "layer1.0" else 1
        y = net.node("Relu", layer(x, f"{block}.conv1", f"{block}.bn1"))
        y = net.node("Relu", layer(y, f"{block}.conv2", f"{block}.bn2", stride))
        if block.endswith(".0"):
            x = layer(x, f"{block}.downsample.0", f"{block}.downsample.1", stride)
        x = net.node("Relu", net.node("Add", x, layer(y, f"{block}.conv3", f"{block}.bn3")))
    x = net.node("Flatten", net.node("GlobalAveragePool", x))
    dense = (net.constant(weights[f"fc.{part}"]) for part in ("weight", "bias"))
    return net.model(net.node("Gemm", x, *dense, transB=1))


def crops() -> Iterator[Array]:
    """Twenty-five of each photograph, scaled as ImageNet's models take them."""
    package = importlib.metadata.distribution("scikit-image")
    for name in PHOTOGRAPHS:
        photograph = Image.open(str(package.locate_file(f"skimage/data/{name}"))).convert("RGB")
        pixels = np.asarray(photograph.resize((320, 320))) / 255
        pixels = (pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
        for top, left in itertools.product(range(0, 97, 24), repeat=2):
            crop = pixels[top : top + SIDE, left : left + SIDE].transpose(2, 0, 1)
            yield np.ascontiguousarray(crop[None], np.float32)


def main() -> None:
    images = list(crops())
    with tempfile.TemporaryDirectory() as name, urllib.request.urlopen(WEIGHTS) as download:
        model, library = Path(name) / "model.onnx", Path(name) / "model.so"
        onnx.save(resnet50(safetensors.numpy.load(download.read())), model)
        quantised = quantisers.static(model, *({"image": image} for image in images[::12]))
        tunefarm("compile", quantised, "--state", name, "-o", library)
        ours, rival, peer = Library(library), Peer(quantised).session, Peer(model).session
    exact = np.concatenate([peer.run(None, {"image": image})[0] for image in images])
    found = {
        "tunefarm": [ours.run([image])[0] for image in images],
        "ONNX Runtime": [rival.run(None, {"image": image})[0] for image in images],
    }
    for runtime, outputs in found.items():
        logits = np.concatenate(outputs)
        error = np.linalg.norm(logits - exact) / np.linalg.norm(exact)
        agreed = np.sum(logits.argmax(1) == exact.argmax(1))
        print(f"{runtime}: logits within {error:.4f}, and {agreed} of {len(images)} classes agree")


if __name__ == "__main__":
    main()
