"""Writes the files that the fuzzers start from. Usage: python -m tests.fuzz.write_seeds FOLDER"""

import sys
from pathlib import Path

import numpy as np
import onnx

from tests.cli.test_model_files import model_with_functions
from tests.node_tests import CASES, freeze_deciding_inputs
from tests.random_graph import RandomGraph


def main():
    folders = {name: Path(sys.argv[1]) / name for name in ("npy", "onnx")}
    for folder in folders.values():
        folder.mkdir(parents=True, exist_ok=True)
    for number, kind in enumerate(["<f4", ">i8", "?", "<f2", "u1"]):
        array = np.ones([2, 3, 4][:number], kind, order="CF"[number % 2])
        with open(folders["npy"] / f"{number}.npy", "wb") as file:
            np.lib.format.write_array(file, array, (1 + number % 3, 0))

    models = [model_with_functions(), *(RandomGraph(seed).model for seed in range(40))]
    for case in sorted(CASES.iterdir()):
        model = onnx.load(case / "model.onnx")
        ports = [*model.graph.input, *model.graph.output]
        if len(model.graph.node) < 10 and all(port.type.HasField("tensor_type") for port in ports):
            freeze_deciding_inputs(case, model)
            models.append(model)
    for number, model in enumerate(models):
        onnx.save(model, folders["onnx"] / f"{number}.onnx")


if __name__ == "__main__":
    main()
