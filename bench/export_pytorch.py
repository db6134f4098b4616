"""Exports ResNet-18, ResNet-50 and MobileNetV2 with both of PyTorch's exporters.

It needs torch, torchvision, timm, onnx and onnxscript, which nothing else here does.
The ResNets get timm's trained weights from huggingface.co. MobileNetV2 gets seeded ones.

Usage: python bench/export_pytorch.py FOLDER
"""

import sys
from pathlib import Path

import timm
import torch
import torchvision


def seeded_mobilenet() -> torch.nn.Module:
    torch.manual_seed(0)
    model = torchvision.models.mobilenet_v2()
    with torch.no_grad():  # Without statistics from some data, its activations fade to nothing.
        for _ in range(30):
            model(torch.randn(2, 3, 96, 96))
    return model


def main() -> None:
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    networks = {
        "resnet18": timm.create_model("resnet18.a1_in1k", pretrained=True),
        "resnet50": timm.create_model("resnet50.a1_in1k", pretrained=True),
        "mobilenet_v2": seeded_mobilenet(),
    }
    for name, network in networks.items():
        for exporter in ("torchscript", "dynamo"):
            path = folder / f"{name}_{exporter}.onnx"
            image = torch.randn(1, 3, 224, 224)
            torch.onnx.export(network.eval(), (image,), path, dynamo=exporter == "dynamo")


if __name__ == "__main__":
    main()
