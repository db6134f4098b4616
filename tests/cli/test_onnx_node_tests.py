"""The node tests that the installed onnx package ships, for every operator and type that we have."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper

from bench.harness import TUNEFARM, tunefarm
from bench.library import Library

CASES = Path(onnx.__file__).parent / "backend" / "test" / "data" / "node"
TYPES = {
    getattr(TensorProto, name)
    for name in ["FLOAT", "FLOAT16", "INT8", "UINT8", "INT16", "INT32", "INT64", "BOOL"]
}

# The inputs that decide the shape of a result, or whether we can compute it.
DECIDING = {
    "ConstantOfShape": [0],
    "CumSum": [1],
    "Dropout": [1, 2],
    "Expand": [1],
    "If": [0],
    "Pad": [1, 3],
    "Range": [0, 1, 2],
    "Reshape": [1],
    "Resize": [1, 2, 3],
    "Slice": [1, 2, 3, 4],
    "Split": [1],
    "Squeeze": [1],
    "Tile": [1],
    "Unsqueeze": [1],
    "Upsample": [1],
}

# Every refusal is one of these.
REASONS = [
    "it is set up for training",
    "tf_crop_and_resize",
    "runtimes disagree on align_corners",
    "its element type is DOUBLE",
]


def deciding_inputs(graph):
    names = set()
    for node in reversed(graph.node):
        places = DECIDING.get(node.op_type, [1] if node.op_type.startswith("Reduce") else [])
        names.update(name for place, name in enumerate(node.input) if place in places)
        if names.intersection(node.output) and node.op_type not in ("Shape", "Size"):
            names.update(node.input)
    return names


def arrays(case, role):
    files = sorted(case.glob(f"test_data_set_0/{role}_*.pb"), key=lambda f: (len(f.name), f))
    return [np.array(numpy_helper.to_array(onnx.load_tensor(file))) for file in files]


def verdict(case, model, workspace):
    """'passed', or else the refusal or what is wrong."""
    graph, inputs = model.graph, []
    deciding = deciding_inputs(graph)
    for declared, value in zip(list(graph.input), arrays(case, "input"), strict=True):
        if declared.name in deciding:
            graph.input.remove(declared)
            graph.initializer.append(numpy_helper.from_array(value, declared.name))
        else:
            inputs.append(value)
    path = workspace.save(model, f"{case.name}.onnx")
    library = path.with_suffix(".so")
    command = [TUNEFARM, "compile", path, "-o", library, "--state", workspace.state]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        return f"status {done.returncode}: {done.stderr}"
    try:
        for actual, expected in zip(Library(library).run(inputs), arrays(case, "output"), strict=True):
            tolerance = {"f2": 2e-3, "f4": 1e-4}.get(expected.dtype.str[1:], 0)
            np.testing.assert_allclose(actual, expected, tolerance, tolerance / 50, strict=True)
    except (AssertionError, RuntimeError) as error:
        return f"wrong: {error}"
    return "passed"


def test_nine_in_ten_pass_and_the_rest_are_refused_with_a_reason(workspace):
    operators = {operator["name"] for operator in tunefarm("operators")["operators"]}
    models = {}
    for case in sorted(CASES.iterdir()):
        model = onnx.load(case / "model.onnx")
        ports = [*model.graph.input, *model.graph.output]
        if all(node.op_type in operators for node in model.graph.node) and all(
            port.type.tensor_type.elem_type in TYPES for port in ports
        ):
            models[case] = model
    with ThreadPoolExecutor(3) as pool:
        found = pool.map(lambda case: verdict(case, models[case], workspace), models)
        others = {c.name: text for c, text in zip(models, found, strict=True) if text != "passed"}
    print(f"{len(models) - len(others)} of {len(models)} pass:", json.dumps(others, indent=1))
    assert [
        name
        for name, text in others.items()
        if not (text.startswith("status 2") and any(reason in text for reason in REASONS))
    ] == []
    assert len(models) >= 905
    assert len(others) <= len(models) / 10
