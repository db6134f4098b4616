"""Fills a folder with the models that bench/applications.py runs.

It needs the packages in scripts/bench/export_applications.txt. Only the detector's weights are
seeded, since torchvision's are not on huggingface.co.
"""

import shutil
import sys
from pathlib import Path

import huggingface_hub
import torch
import torchvision
from optimum.exporters.onnx import main_export

KOKORO = "onnx-community/Kokoro-82M-v1.0-ONNX"
PIPER = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
PUBLISHED = {
    "minilm.onnx": ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"),
    "smollm2/model.safetensors": (SMOLLM2, "model.safetensors"),
    "piper.onnx": ("rhasspy/piper-voices", PIPER),
    "piper.onnx.json": ("rhasspy/piper-voices", f"{PIPER}.json"),
    "kokoro.onnx": (KOKORO, "onnx/model.onnx"),
    "tokenizer.json": (KOKORO, "tokenizer.json"),
}


def export_detector(path: Path) -> None:
    torch.manual_seed(0)
    detector = torchvision.models.detection.fasterrcnn_mobilenet_v3_large_320_fpn(
        weights_backbone=None, box_score_thresh=0.011, rpn_score_thresh=0.0
    )
    with torch.no_grad():
        for _ in range(30):  # Its batch norms learn the scale of their data.
            detector.backbone(torch.rand(2, 3, 128, 128) * 4 - 2)
    ports = {"input_names": ["image"], "dynamic_axes": {"image": {1: "h", 2: "w"}}}
    image = torch.rand(3, 300, 400)
    torch.onnx.export(detector.eval(), ([image],), path, dynamo=False, opset_version=17, **ports)


def main() -> None:
    folder = Path(sys.argv[1])
    main_export(SMOLLM2, folder / "smollm2", do_validation=False)
    main_export("openai/whisper-tiny", folder / "whisper", do_validation=False)
    for name, source in PUBLISHED.items():
        shutil.copyfile(huggingface_hub.hf_hub_download(*source), folder / name)
    export_detector(folder / "detector.onnx")


if __name__ == "__main__":
    main()
