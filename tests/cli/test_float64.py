"""float64 keeps its digits and its range."""

import math

import numpy as np
import onnx
from onnx import TensorProto, defs
from onnx.reference import ReferenceEvaluator

from bench.harness import tunefarm
from bench.models import Net
from tests.conftest import on_each_target
from tests.node_tests import CASES, arrays

SPECIAL = [0, -0.0, 1, -1, np.inf, -np.inf, np.nan, 5e-324, 1e-310, 1e-20, 709.7, -745, 1e38]


def test_rows_of_a_table_that_become_float32(workspace):
    table = np.arange(10) / 3
    net = Net({})
    rows = net.node("Gather", net.constant(table, np.float64), net.input("i", [3], np.int64))
    library = workspace.load(net.model(net.node("Cast", rows, to=TensorProto.FLOAT), rows))
    narrow, wide = library.run([np.int64([9, 0, 4])])
    np.testing.assert_array_equal(narrow, table[[9, 0, 4]].astype(np.float32), strict=True)
    np.testing.assert_array_equal(wide, table[[9, 0, 4]], strict=True)


@on_each_target
def test_a_scaled_logistic_regression(workspace):
    net = Net({})
    random = np.random.default_rng(0)
    x, w = 1e9 + random.normal(size=[37, 21]), random.normal(size=[21, 5])
    given = net.input("x", x.shape, np.float64)
    centred = net.node("Sub", given, net.constant(1e9 + 0.1, np.float64))
    shares = net.node("Softmax", net.node("MatMul", centred, net.constant(w, np.float64)))
    (found,) = workspace.load(net.model(shares)).run([x])
    exact = np.exp((x - (1e9 + 0.1)) @ w)
    np.testing.assert_allclose(found, exact / exact.sum(1, keepdims=True), 1e-12, strict=True)


@on_each_target
def test_functions_over_the_whole_range(workspace):
    random = np.random.default_rng(0)
    far = random.normal(size=500) * 10.0 ** random.uniform(-300, 300, 500)
    x = np.concatenate([SPECIAL, random.uniform(-7, 7, 500), random.uniform(-700, 700, 500), far])
    y = random.choice([*SPECIAL, 0.3, 2.5, -4, 7], x.size)
    functions = {"Exp": np.exp, "Log": np.log, "Sqrt": np.sqrt, "Tanh": np.tanh, "Floor": np.floor}
    functions |= {"Erf": np.vectorize(math.erf), "Sin": np.sin, "Cos": np.cos, "Round": np.rint}
    net = Net({})
    a, b = (net.input(name, x.shape, np.float64) for name in "xy")
    model = net.model(net.node("Pow", a, b), *(net.node(name, a) for name in functions))
    power, *others = workspace.load(model).run([x, y])
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(power, x**y, 1e-12, 1e-320, strict=True)
        for (name, function), found in zip(functions.items(), others, strict=True):
            turns = name in ("Sin", "Cos")
            exact = np.where(turns & (abs(x) > 2.0**128), np.nan, function(x))
            np.testing.assert_allclose(
                found, exact, 2e-14, 1e-14 if turns else 1e-320, err_msg=name
            )


def promoted(case):
    """The model of a node test and its inputs, in float64, if its operator may take that."""
    model = onnx.load(case / "model.onnx")
    graph = model.graph
    if len(graph.node) > 1 or not graph.input or graph.node[0].domain:
        return None
    if graph.input[0].type.tensor_type.elem_type != TensorProto.FLOAT:
        return None
    schema = defs.get_schema(graph.node[0].op_type, model.opset_import[0].version)
    kind = schema.inputs[0].type_str
    if not any(
        one.type_param_str == kind and "tensor(double)" in one.allowed_type_strs
        for one in schema.type_constraints
    ):
        return None
    feeds = dict(zip((port.name for port in graph.input), arrays(case, "input"), strict=True))
    for port in graph.input:
        if port.type.tensor_type.elem_type == TensorProto.FLOAT:
            port.type.tensor_type.elem_type = TensorProto.DOUBLE
            feeds[port.name] = feeds[port.name] * np.float64(1 + 1e-9)
    for port in graph.output:
        port.ClearField("type")
    return model, {port.name: np.array(feeds[port.name]) for port in graph.input}


def test_each_operator_agrees_with_the_reference(workspace):
    left = {operator["name"] for operator in tunefarm("operators")["operators"]}
    # Their first cases are refused, or lose their sense in float64.
    left -= {"BitCast", "Cast", "CastLike", "MaxUnpool", "Mod", "OneHot", "SplitToSequence"}
    left -= {"MeanVarianceNormalization", "Scatter", "Upsample"}  # The reference cannot run these.
    left -= {"Bernoulli", "RandomNormalLike", "RandomUniformLike"}  # Each has its own dice.
    # The reference computes parts of these in float32.
    rough = {"AffineGrid", "DeformConv", "Erf", "Gelu", "GridSample", "GroupNormalization"}
    rough |= {"HardSigmoid", "HardSwish", "Resize"}
    checked = 0
    for case in sorted(CASES.iterdir()):
        name = onnx.load(case / "model.onnx").graph.node[0].op_type
        if name in left and (found := promoted(case)):
            model, feeds = found
            outputs = workspace.load(model).run(list(feeds.values()))
            wanted = ReferenceEvaluator(model).run(None, feeds)
            for actual, exact in zip(outputs, wanted, strict=True):
                tolerance = 1e-6 if name in rough else 1e-11
                exact = exact.astype(np.float64) if exact.dtype == np.float32 else exact
                np.testing.assert_allclose(
                    actual, exact, tolerance, tolerance, True, name, strict=True
                )
            left.remove(name)
            checked += 1
    assert checked >= 80
