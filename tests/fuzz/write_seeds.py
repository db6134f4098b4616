"""Writes the files that the fuzzers start from. Usage: python -m tests.fuzz.write_seeds FOLDER"""

import sys
from pathlib import Path

import numpy as np
import onnx

from tests.cli.test_model_files import model_with_functions
from tests.node_tests import CASES
from tests.random_graph import RandomGraph

EXPORT = """tunefarm-schedules 1
extraction 2
key 07acf5208db892bb6c86906bb076bbb7
  | task 1
  | input x: float32[1, 7, 7, 512]
  | sum[n < 1, h < 1, w < 1, c < 512] = sum(k0 < 7, k1 < 7) x[0, k0, k1, c]
  | mean[n < 1, h < 1, w < 1, c < 512] = sum[0, 0, 0, c] / 49.0
  | output mean
  winner x86-64-v3 threads=2
    device chip
    generator 3
    default_ms 0.002
    best_ms 0.001
    decisions tile=1x8
    | schedule 1
    | split mean.c by 64 shift
end
"""


def write_texts(folder):
    root = Path(__file__).parents[2]
    files = [*root.glob("examples/*.task"), *root.glob("compiler/ir/intrinsics/*")]
    for path in files:
        (folder / path.name).write_text(path.read_text())
    parts = ("int16_conv.task", "int16_conv_on_gemm16.schedule", "gemm16.intrinsic")
    (folder / "gemm").write_text("".join((root / "examples" / part).read_text() for part in parts))


def main():
    folders = {name: Path(sys.argv[1]) / name for name in ("messages", "npy", "onnx", "text")}
    for folder in folders.values():
        folder.mkdir(parents=True, exist_ok=True)
    (folders["messages"] / "export").write_text(EXPORT)
    (folders["messages"] / "lookup").write_text('{"target": "cuda:sm_80", "keys": ["a"]}')
    write_texts(folders["text"])
    formula = "{3: a**2 % 5, 1: 'x'}[a] < max(i // b for i in range(a) if i) or not -a <= b << 1"
    (folders["text"] / "formula").write_text(formula)
    for number, kind in enumerate(["<f4", ">i8", "?", "<f2", "u1"]):
        array = np.ones([2, 3, 4][:number], kind, order="CF"[number % 2])
        with open(folders["npy"] / f"{number}.npy", "wb") as file:
            np.lib.format.write_array(file, array, (1 + number % 3, 0))

    models = [model_with_functions(), *(RandomGraph(seed).model for seed in range(40))]
    for case in sorted(CASES.iterdir()):
        model = onnx.load(case / "model.onnx")
        ports = [*model.graph.input, *model.graph.output]
        if len(model.graph.node) < 10 and all(port.type.HasField("tensor_type") for port in ports):
            models.append(model)
    for number, model in enumerate(models):
        onnx.save(model, folders["onnx"] / f"{number}.onnx")


if __name__ == "__main__":
    main()
