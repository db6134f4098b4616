"""Exports public models with both of PyTorch's exporters, and downloads MiniLM's own ONNX file.

It needs the packages in scripts/bench/pytorch.txt, which nothing else here does.
Trained weights come from huggingface.co. Only Swin-Tiny gets seeded ones.
"""

import argparse
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import huggingface_hub
import timm
import torch
import transformers

EXPORTERS = ["torchscript", "dynamo"]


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


def vision(module: torch.nn.Module, height: int = 224, width: int = 224) -> Network:
    return Network(module, {"input": torch.randn(1, 3, height, width)})


def from_timm(name: str) -> Network:
    return vision(timm.create_model(name, pretrained=True))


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


NETWORKS: dict[str, Callable[[], Network]] = {
    "resnet18": lambda: from_timm("resnet18.a1_in1k"),
    "resnet50": lambda: from_timm("resnet50.a1_in1k"),
    "mobilenet_v2": lambda: from_timm("mobilenetv2_100.ra_in1k"),
    "vit_tiny": lambda: from_timm("vit_tiny_patch16_224.augreg_in21k_ft_in1k"),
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
    "detr": lambda: vision(
        FirstOutput(
            transformers.AutoModelForObjectDetection.from_pretrained("facebook/detr-resnet-50"),
            ["pixel_values"],
        ),
        480,
        640,
    ),
    "smollm2": lambda: language(
        transformers.AutoModelForCausalLM.from_pretrained(
            "HuggingFaceTB/SmolLM2-135M-Instruct", dtype=torch.float32
        ),
        use_cache=False,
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
    parser = argparse.ArgumentParser(description=__doc__)
    names = [*NETWORKS, "minilm"]
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=names, help=", ".join(names))
    parser.add_argument("--exporter", choices=EXPORTERS, help="just this one")
    arguments = parser.parse_args()
    folder = arguments.folder
    folder.mkdir(parents=True, exist_ok=True)
    for name in arguments.names:
        if name == "minilm":
            published = huggingface_hub.hf_hub_download(
                "Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"
            )
            shutil.copy(published, folder / "minilm.onnx")
            continue
        torch.manual_seed(0)
        network = NETWORKS[name]()
        for exporter in [arguments.exporter] if arguments.exporter else EXPORTERS:
            export(network, folder / f"{name}_{exporter}.onnx", exporter == "dynamo")


if __name__ == "__main__":
    main()
