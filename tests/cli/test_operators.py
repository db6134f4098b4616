"""Models compile untuned, and match ONNX Runtime."""

import math
import re

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

from bench import models
from bench.harness import Peer, error_of
from bench.library import Library
from bench.models import Net
from tests.conftest import on_each_target


def check(workspace, model, *flags):
    path = workspace.save(model)
    compiled = workspace.json("compile", path, "-o", "model.so", *flags)
    assert workspace.error_against_peer(path, "model.so") < 1e-5
    return compiled["tasks"]


@pytest.mark.parametrize(
    ("image", "filters", "attributes"),
    [
        ([2, 3, 9, 11], [5, 3, 3, 2], {"pads": [0, 1, 2, 0], "strides": [2, 1]}),
        ([1, 128, 16, 16], [128, 1, 5, 5], {"pads": [1, 1, 2, 2], "strides": [2, 2], "group": 128}),
        ([1, 12, 8, 8], [18, 4, 3, 3], {"group": 3, "dilations": [2, 1]}),
        ([1, 4, 7, 7], [8, 1, 3, 3], {"group": 4, "auto_pad": "SAME_LOWER", "strides": [2, 2]}),
        ([1, 5, 8, 8], [1, 5, 2, 2], {"auto_pad": "SAME_UPPER"}),
        ([1, 1, 5, 5], [1, 1, 1, 1], {}),
        ([3, 6, 30], [20, 6, 5], {"pads": [2, 2]}),
        ([1, 2, 5, 6, 7], [9, 2, 3, 3, 3], {"pads": [1] * 6}),
    ],
)
@on_each_target
def test_convolution(workspace, image, filters, attributes):
    net = Net({"x": image})
    y = net.node("Conv", "x", net.weight(*filters), net.weight(filters[0]), **attributes)
    check(workspace, net.model(net.batch_norm(y, filters[0])))


@on_each_target
def test_dilated_convolution_with_same_padding_which_onnx_runtime_refuses(workspace):
    net = Net({"x": [1, 16, 16, 16]})
    filters = net.weight(16, 16, 3, 3)
    model = net.model(net.node("Conv", "x", filters, auto_pad="SAME_UPPER", dilations=[2, 2]))
    workspace.run("compile", workspace.save(model), "-o", "model.so")
    x = np.random.default_rng(0).standard_normal([1, 16, 16, 16], np.float32)
    expected = ReferenceEvaluator(model).run(None, {"x": x})
    assert error_of(Library(workspace.folder / "model.so").run([x]), expected) < 1e-5


@pytest.mark.parametrize(
    ("op", "attributes"),
    [
        ("MaxPool", {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1] * 4}),
        ("MaxPool", {"kernel_shape": [3, 2], "strides": [2, 3], "ceil_mode": 1}),
        ("MaxPool", {"kernel_shape": [2, 2], "dilations": [2, 3]}),
        ("AveragePool", {"kernel_shape": [3, 3], "pads": [1] * 4}),
        ("AveragePool", {"kernel_shape": [3, 3], "pads": [1] * 4, "count_include_pad": 1}),
        ("AveragePool", {"kernel_shape": [3, 3], "strides": [2, 2], "ceil_mode": 1}),
        ("GlobalAveragePool", {}),
        ("ReduceMean", {"axes": [1, -1], "keepdims": 0}),
        ("ReduceMean", {}),
        ("Flatten", {"axis": 2}),
        ("Transpose", {"perm": [0, 2, 3, 1]}),
        ("Transpose", {}),
        ("Dropout", {}),
    ],
)
@on_each_target
def test_operator_on_an_input_and_after_a_convolution(workspace, op, attributes):
    net = Net({"x": [2, 10, 12, 13]})
    convolved = net.node("Conv", "x", net.weight(11, 10, 1, 1), net.weight(11))
    check(workspace, net.model(*(net.node(op, x, **attributes) for x in ("x", convolved))))


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ([3], [3, 1]),
        ([4], [4]),
        ([5, 7], [7]),
        ([1, 1, 5, 64, 16], [3, 5, 16, 64]),
        ([2, 9, 33], [33, 17]),
        ([127, 509], [509, 251]),
        ([1, 1, 31, 64, 16], [3, 31, 16, 64]),
        ([16, 96], [96, 30522]),
    ],
)
@on_each_target
def test_matmul_with_either_operand_constant_or_neither(workspace, a, b):
    net = Net({"a": a, "b": b})
    pairs = [("a", "b"), ("a", net.weight(*b)), (net.weight(*a), "b")]
    check(workspace, net.model(*(net.node("MatMul", *pair) for pair in pairs)))


@on_each_target
def test_gemm_in_all_its_forms(workspace):
    net = Net({"a": [4, 8], "t": [8, 4], "square": [6, 6]})
    b = net.weight(8, 5)
    outputs = [
        net.node("Gemm", "a", b, *c) for c in ([net.weight(4, 5)], [net.weight(1)], [], [""])
    ]
    scaled = {"transA": 1, "transB": 1, "alpha": 0.5, "beta": 2.0}
    outputs.append(net.node("Gemm", "t", net.weight(5, 8), net.weight(4, 1), **scaled))
    check(workspace, net.model(*outputs, net.node("MatMul", "square", "square")))


@pytest.mark.parametrize("opset", [9, 13, 21])
@on_each_target
def test_clip_arithmetic_and_reshape(workspace, opset):
    net = Net({"gpu_0/data:0": [2, 3, 4], "row": [4], "unused": [1]}, opset)
    x = net.node("Div", net.node("Sub", "gpu_0/data:0", "row"), net.constant([[2], [3], [4]]))
    x = net.node("Clip", x, max=0.5) if opset < 11 else net.node("Clip", x, "", net.constant(0.5))
    check(workspace, net.model(net.node("Reshape", x, net.constant([0, -1, 2], np.int64)), x))


@pytest.mark.parametrize(
    ("size", "scale"), [(90, 1.3), (100, 0.53), (60, 1.05), (10, 0.7), (25, 0.6)]
)
@on_each_target
def test_resize_by_a_scale_that_floats_round(workspace, size, scale):
    net = Net({"x": [1, 1, size, 2]})
    forms = [{}, {"mode": "linear"}, {"nearest_mode": "round_prefer_ceil"}]
    forms.append({"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"})
    scales = net.constant([1, 1, scale, 1])
    check(workspace, net.model(*(net.node("Resize", "x", "", scales, **form) for form in forms)))


@on_each_target
def test_the_length_of_an_integer_vector_is_exact(workspace):
    net = Net({})
    x = np.array([[100000001, 0], [3, 4], [0, 0], [1, 1], [2, 2], [2000000000, 2000000001]])
    model = net.model(net.node("ReduceL2", net.input("x", x.shape, np.int64), axes=[1], keepdims=0))
    assert workspace.load(model).run([x])[0].tolist() == [
        math.isqrt(a * a + b * b) for a, b in x.tolist()
    ]


@on_each_target
def test_a_long_chain_of_shuffles(workspace):
    net, x = Net({"x": [2310]}), "x"
    for shape in [[2, 3, 385], [5, 7, 66], [11, 6, 35], [21, 10, 11]] * 3:
        x = net.node("Transpose", net.node("Reshape", x, net.constant(shape, np.int64)))
    check(workspace, net.model(x))


@pytest.mark.parametrize("axis", [0, 1])
def test_a_concat_of_thousands_of_inputs_makes_few_small_kernels(workspace, axis):
    net = Net({f"x{i}": [4, 16] for i in range(4000)})
    model = net.model(net.node("Concat", *(x.name for x in net.inputs), axis=axis))
    check(workspace, model, "--emit", "listings")
    tasks = [path.read_text() for path in workspace.folder.glob("listings/*.task")]
    assert 0 < sum(task.count("\ninput ") for task in tasks) < 400


@on_each_target
def test_outputs_that_are_inputs_or_constants(workspace):
    net = Net({"x": [3, 2]})
    folded = net.node("Relu", net.node("Add", net.weight(3, 2), net.constant(1.0)))
    check(workspace, net.model(net.node("Identity", "x"), folded, net.node("Mul", "x", folded)))


def test_batch_norm_folds_away_and_shares_tasks_with_a_plain_bias(workspace):
    normalised, biased = Net({"x": [1, 4, 6, 6]}), Net({"other name": [1, 4, 6, 6]})
    y = biased.node("Conv", "other name", biased.weight(8, 4, 3, 3), biased.weight(8), pads=[1] * 4)
    tasks = check(workspace, normalised.model(normalised.conv_norm("x", (4, 8), 3)))
    others = workspace.json("tasks", workspace.save(biased.model(y)))["tasks"]
    assert [task["key"] for task in tasks] == [task["key"] for task in others]


def test_task_keys_stay_the_same(workspace, cnn):
    """Models share trials by these, so only a new rule should change them."""
    listed = workspace.json("tasks", cnn)
    assert listed["extraction"] == 4
    assert [task["key"] for task in listed["tasks"]] == [
        "2511021558a93b6ca7346e5ee1705eca",
        "b83ae7594677957e722c1d65d51f7ddb",
        "37d46c031c3fda9ecdc92a958db440c6",
        "80ef91c830da0541de41d25aedbc877e",
    ]


@on_each_target
def test_external_weights_stray_weights_and_a_named_dimension(workspace):
    net = Net({"x": ["batch", 16]})
    y = net.node("MatMul", net.node("MatMul", "x", net.weight(16, 32)), net.weight(32, 8))
    net.constant(7, np.float16)
    model = net.model(y)
    expected = ReferenceEvaluator(model).run(None, {"x": (x := np.ones([3, 16], np.float32))})
    path = workspace.save(model, save_as_external_data=True, location="weights", size_threshold=0)
    workspace.run("compile", path, "--dim", "batch=3", "-o", workspace.folder / "m.so", cwd="/")
    assert error_of(Library(workspace.folder / "m.so").run([x]), expected) < 1e-5

    weights = workspace.folder / "weights"
    weights.write_bytes(weights.read_bytes()[:3000])
    complaint = workspace.run("tasks", path, "--dim", "batch=3", status=2)
    assert "weight 'weight_1'" in complaint
    assert f"{weights}, but that file is cut off" in complaint

    model = onnx.load(path, load_external_data=False)
    model.graph.initializer[0].external_data[0].value = "../weights"
    path.write_bytes(model.SerializeToString())
    assert "not inside the model's folder" in workspace.run(
        "tasks", path, "--dim=batch=3", status=2
    )


def test_the_oldest_instruction_set(workspace):
    check(workspace, models.mobilenet_v2(32), "--target", "x86-64-v2", "--threads", 3)


@pytest.mark.parametrize("name", ["resnet18", "resnet50", "mobilenet_v2"])
def test_whole_network_untuned_and_tuned(workspace, name):
    model = models.write(name, workspace.folder)
    untuned = workspace.json("compile", model, "-o", "untuned.so")["tasks"]
    assert {task["source"] for task in untuned} == {"default"}
    assert workspace.error_against_peer(model, "untuned.so") < 1e-4

    job = workspace.json("tune", model, "--trials", 2 * len(untuned))
    assert (job["trials"], job["failures"]) == (2 * len(untuned), 0)
    tuned = workspace.json("compile", model, "-o", "tuned.so", "--strict")["tasks"]
    assert {task["source"] for task in tuned} == {"tuned"}
    assert workspace.error_against_peer(model, "tuned.so") < 1e-4


@pytest.mark.parametrize(
    ("size", "stride", "dilation", "filters"),
    [(3, 2, 1, 1), (2, 3, 1, 9), (5, 4, 1, 3), (3, 2, 2, 2), (4, 3, 2, 2), (3, 6, 4, 1)],
)
@on_each_target
def test_an_infinity_reaches_only_its_own_results_of_a_transposed_convolution(
    workspace, size, stride, dilation, filters
):
    net = Net({"x": [1, 2, 4, 5]})
    window = {"strides": [stride, 2], "dilations": [dilation, 1], "pads": [1, 0, 0, 1]}
    weights = net.weight(2, filters, size, 3)
    model = net.model(net.node("ConvTranspose", "x", weights, output_padding=[1, 0], **window))
    peer = Peer(workspace.save(model))
    peer.inputs[0][0, 0, 1, 1] = np.inf
    actual = workspace.load(model).run(peer.inputs)
    np.testing.assert_allclose(actual[0], peer.run()[0], atol=1e-5)


@pytest.mark.parametrize("filters", [24, 33])
def test_a_short_vector_of_a_tile_is_as_wide_as_the_others(workspace, filters):
    model = workspace.save(models.convolution(33, 24, 5, filters=filters))
    workspace.run("compile", model, "-o", "model.so", "--target=x86-64-v4", "--emit=tasks")
    code = "".join(file.read_text() for file in (workspace.folder / "tasks").glob("*.ll"))
    assert set(re.findall(r"llvm.fmuladd.(\w+)", code)) == {"v16f32"}


def test_a_flattened_image_is_turned_back_by_itself(workspace):
    net = Net({"x": [1, 16, 9, 11]})
    y = net.node("Flatten", net.node("Conv", "x", net.weight(32, 16, 3, 3)))
    check(workspace, net.model(net.node("Relu", y)), "--emit=tasks")
    texts = [file.read_text() for file in (workspace.folder / "tasks").glob("*.task")]
    assert any("turn[" in text for text in texts)
    assert not any("%" in text for text in texts)
