"""Runs the long benchmarks, on models with trained weights. All of it takes about four hours.

The models are exported once, by a PyTorch of their own. They stay beside
TVM's databases, in ~/.cache/tunefarm-bench.
"""

import argparse
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

from bench.against_peers import SIX
from bench.harness import BUILD, CACHE, run_apart

ROOT = BUILD.parent
OTHERS = ["dinov2_small", "detr", "t5_small", "smollm2", "wav2vec2"]


@dataclass
class Part:
    subject: str
    commands: list[str]  # For `./dev bench`.
    trained: list[str] = field(default_factory=list)  # Models for each of them.
    needs: str = ""  # A flag of the processor.


PARTS = {
    "models": Part("six models", ["against_peers"], SIX),
    "others": Part("five other models", ["against_peers --no-openvino --rounds 8"], OTHERS),
    "bf16": Part(
        "speed and accuracy in bf16",
        ["against_peers --precision bf16", "sentences"],
        needs="avx512_bf16",
    ),
    "sizes": Part(
        "five lengths from one library, and a batch of 8",
        [
            "against_peers minilm --threads 2 --no-openvino"
            " --dim batch=1 --dim seq=1..256 --at seq=8,32,77,128,256",
            "against_peers minilm --threads 2 --dim batch=8 --dim seq=128",
        ],
    ),
    "avx2": Part(
        "an AVX2 build. The peers use AVX-512 too, if the processor has it",
        ["against_peers --target x86-64-v3 --threads 2"],
        needs="avx2",
    ),
    "tvm": Part("TVM's MetaSchedule, with fifty times the tuning time", ["against_tvm"]),
}


def exported(names: list[str]) -> list[Path]:
    folder = CACHE / "exports"
    files = {name: folder / f"{name}_torchscript.onnx" for name in names}
    if "minilm" in files:
        files["minilm"] = folder / "minilm.onnx"
    if missing := [name for name, file in files.items() if not file.exists()]:
        run_apart("pytorch.txt", "export_pytorch.py", "--exporter=torchscript", folder, *missing)
    return list(files.values())


def measure(part: Part) -> bool:
    """Whether all of it ran."""
    files = exported(part.trained)
    statuses = [
        subprocess.run([ROOT / "dev", "bench", *command.split(), *files], check=False).returncode
        for command in part.commands
    ]
    return not any(statuses)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.parts if name not in PARTS]:
        parser.error(f"there is no part {unknown[0]}; there are {', '.join(PARTS)}")
    flags, failed = Path("/proc/cpuinfo").read_text().split(), []
    for name in arguments.parts:
        part = PARTS[name]
        print(f"\n== {name}: {part.subject}", flush=True)
        if part.needs and part.needs not in flags:
            print(f"not measured: this processor lacks {part.needs}")
        elif not measure(part):
            failed.append(name)
    if failed:
        sys.exit(f"these did not run to their end: {', '.join(failed)}")


if __name__ == "__main__":
    main()
