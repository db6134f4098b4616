"""The installed onnx package's node tests, for every operator and type that we have."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
from onnx import TensorProto

from bench.harness import TUNEFARM, tunefarm
from bench.library import Library
from tests.conftest import NO_GPU, on_each_target
from tests.node_tests import CASES, NIBBLES, expected_outputs, freeze_deciding_inputs

TYPES = {
    getattr(TensorProto, name)
    for name in ["DOUBLE", "FLOAT", "FLOAT16", "INT8", "UINT8", "INT16", "INT32", "INT64", "BOOL"]
}

# Every refusal is one of these.
REASONS = [
    "it is set up for training",
    "tf_crop_and_resize",
    "runtimes disagree on align_corners",
    "lacks the remainder of float64",
]


def verdict(case, model, workspace):
    """'passed', or else the refusal or what is wrong."""
    inputs = freeze_deciding_inputs(case, model)
    outputs = expected_outputs(case, model)
    path = workspace.save(model, f"{case.name}.onnx")
    library = path.with_suffix(".so")
    command = [
        TUNEFARM,
        "compile",
        path,
        "-o",
        library,
        "--state",
        workspace.state,
        *workspace.target,
    ]
    environment = workspace.environment | NO_GPU
    done = subprocess.run(command, capture_output=True, text=True, check=False, env=environment)
    if done.returncode != 0:
        return f"status {done.returncode}: {done.stderr}"
    try:
        for actual, expected in zip(Library(library).run(inputs), outputs, strict=True):
            # The suite's own 1e-3, since some of its results are written to four digits.
            relative, absolute = {"f2": (2e-3, 1e-4), "f4": (1e-3, 1e-6), "f8": (1e-7, 0)}.get(
                expected.dtype.str[1:], (0, 0)
            )
            np.testing.assert_allclose(actual, expected, relative, absolute, strict=True)
    except (AssertionError, RuntimeError) as error:
        return f"wrong: {error}"
    return "passed"


@on_each_target
def test_nine_in_ten_pass_and_the_rest_are_refused_with_a_reason(workspace):
    operators = {operator["name"] for operator in tunefarm("operators")["operators"]}
    models = {}
    for case in sorted(CASES.iterdir()):
        model = onnx.load(case / "model.onnx")
        ports = [*model.graph.input, *model.graph.output]
        types = TYPES | NIBBLES if "quantizelinear" in case.name else TYPES
        if all(node.op_type in operators for node in model.graph.node) and all(
            port.type.tensor_type.elem_type in types for port in ports
        ):
            models[case] = model
    with ThreadPoolExecutor(len(os.sched_getaffinity(0)) + 1) as pool:
        found = pool.map(lambda case: verdict(case, models[case], workspace), models)
        others = {c.name: text for c, text in zip(models, found, strict=True) if text != "passed"}
    print(f"{len(models) - len(others)} of {len(models)} pass:", json.dumps(others, indent=1))
    assert [
        name
        for name, text in others.items()
        if not (text.startswith("status 2") and any(reason in text for reason in REASONS))
    ] == []
    assert len(models) >= 1000
    assert len(others) <= len(models) / 10
