"""Exports public models with both of PyTorch's exporters, and downloads MiniLM's own ONNX file.

It needs torch, torchvision, timm, transformers, onnx and onnxscript, which nothing else here does.
Trained weights come from huggingface.co. MobileNetV2, ViT-Tiny and Swin-Tiny get seeded ones.

Usage: python bench/export_pytorch.py FOLDER [NAME ...]
"""

import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import huggingface_hub
import timm
import torch
import torchvision
import transformers


@dataclass
class Network:
    module: torch.nn.Module
    inputs: dict[str, torch.Tensor]
    dynamic: tuple[str, ...] = ()  # Names for the leading axes of every input.


class FirstOutput(torch.nn.Module):  # type: ignore[misc]
    """Lets a model from transformers take its inputs by position, and return one tensor."""

    def __init__(self, model: torch.nn.Module, names: list[str], **settings: Any) -> None:
        super().__init__()
        self.model, self.names, self.settings = model, names, settings

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        return self.model(**dict(zip(self.names, inputs, strict=True)), **self.settings)[0]


def vision(module: torch.nn.Module) -> Network:
    return Network(module, {"input": torch.randn(1, 3, 224, 224)})


def language(model: torch.nn.Module, **settings: Any) -> Network:
    inputs = {"input_ids": torch.randint(1000, (2, 16)), "attention_mask": torch.ones(2, 16).long()}
    inputs["attention_mask"][1, 9:] = 0
    return Network(FirstOutput(model, list(inputs), **settings), inputs, ("batch", "seq"))


def translator(model: torch.nn.Module) -> Network:
    inputs = language(model).inputs
    inputs["decoder_input_ids"] = torch.randint(1000, (2, 16))
    return Network(FirstOutput(model, list(inputs), use_cache=False), inputs, ("batch", "seq"))


def listener(model: torch.nn.Module) -> Network:
    inputs = {"input_values": torch.randn(2, 16000)}
    return Network(FirstOutput(model, list(inputs)), inputs, ("batch", "samples"))


def seeded_mobilenet() -> torch.nn.Module:
    model = torchvision.models.mobilenet_v2()
    with torch.no_grad():  # Without statistics from some data, its activations fade to nothing.
        for _ in range(30):
            model(torch.randn(2, 3, 96, 96))
    return model


NETWORKS: dict[str, Callable[[], Network]] = {
    "resnet18": lambda: vision(timm.create_model("resnet18.a1_in1k", pretrained=True)),
    "resnet50": lambda: vision(timm.create_model("resnet50.a1_in1k", pretrained=True)),
    "mobilenet_v2": lambda: vision(seeded_mobilenet()),
    "vit_tiny": lambda: vision(timm.create_model("vit_tiny_patch16_224")),
    "bert_base": lambda: language(
        transformers.AutoModel.from_pretrained("google-bert/bert-base-uncased")
    ),
    "distilgpt2": lambda: language(
        transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2"), use_cache=False
    ),
    "swin_tiny": lambda: vision(timm.create_model("swin_tiny_patch4_window7_224")),
    "dinov2_small": lambda: vision(
        FirstOutput(
            transformers.AutoModel.from_pretrained("facebook/dinov2-small"), ["pixel_values"]
        )
    ),
    "whisper_tiny": lambda: Network(
        FirstOutput(
            transformers.AutoModel.from_pretrained("openai/whisper-tiny").encoder,
            ["input_features"],
        ),
        {"input_features": torch.randn(1, 80, 3000)},
    ),
    "t5_small": lambda: translator(
        transformers.AutoModelForSeq2SeqLM.from_pretrained(
            "google-t5/t5-small", attn_implementation="eager"
        )
    ),
    "wav2vec2": lambda: listener(
        transformers.AutoModelForCTC.from_pretrained("facebook/wav2vec2-base-960h")
    ),
}


def export(network: Network, path: Path, dynamo: bool) -> None:
    axes = dict(enumerate(network.dynamic))
    options: dict[str, Any] = {"input_names": list(network.inputs), "dynamo": dynamo}
    if axes and dynamo:
        options["dynamic_shapes"] = (tuple(axes for _ in network.inputs),)
    elif axes:
        options["dynamic_axes"] = dict.fromkeys(network.inputs, axes)
    torch.onnx.export(network.module.eval(), tuple(network.inputs.values()), path, **options)


def main() -> None:
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for name in sys.argv[2:] or [*NETWORKS, "minilm"]:
        if name == "minilm":
            published = huggingface_hub.hf_hub_download(
                "Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"
            )
            shutil.copy(published, folder / "minilm.onnx")
            continue
        torch.manual_seed(0)
        network = NETWORKS[name]()
        for exporter in ("torchscript", "dynamo"):
            export(network, folder / f"{name}_{exporter}.onnx", exporter == "dynamo")


if __name__ == "__main__":
    main()
