"""Reads the node tests that the installed onnx package ships."""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

CASES = Path(onnx.__file__).parent / "backend" / "test" / "data" / "node"

# No input or output of a library has these types.
NIBBLES = {TensorProto.INT4, TensorProto.UINT4}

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


def deciding_inputs(graph):
    names = set()
    for node in reversed(graph.node):
        places = DECIDING.get(node.op_type, [1] if node.op_type.startswith("Reduce") else [])
        names.update(name for place, name in enumerate(node.input) if place in places)
        if names.intersection(node.output) and node.op_type not in ("Shape", "Size"):
            names.update(node.input)
            for branch in node.attribute:
                names.update(name for inner in branch.g.node for name in inner.input)
    return names


def arrays(case, role):
    files = sorted(case.glob(f"test_data_set_0/{role}_*.pb"), key=lambda f: (len(f.name), f))
    return [np.array(numpy_helper.to_array(onnx.load_tensor(file))) for file in files]


def freeze_deciding_inputs(case, model):
    """Turns the inputs that decide shapes into weights, and returns the values of the others."""
    graph, inputs = model.graph, []
    deciding = deciding_inputs(graph)
    for declared, value in zip(list(graph.input), arrays(case, "input"), strict=True):
        if declared.name in deciding or declared.type.tensor_type.elem_type in NIBBLES:
            graph.input.remove(declared)
            graph.initializer.append(numpy_helper.from_array(value, declared.name))
        else:
            inputs.append(value)
    return inputs


def expected_outputs(case, model):
    """Those of four bits are cast to bytes, in the model too."""
    outputs = arrays(case, "output")
    for number, port in enumerate(model.graph.output):
        if port.type.tensor_type.elem_type in NIBBLES:
            wide = f"{port.name}_wide"
            model.graph.node.append(
                helper.make_node("Cast", [port.name], [wide], to=TensorProto.INT8)
            )
            port.CopyFrom(onnx.ValueInfoProto(name=wide))
            outputs[number] = outputs[number].astype(np.int8)
    return outputs
