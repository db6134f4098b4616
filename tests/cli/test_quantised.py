"""Quantised models match ONNX Runtime, which here runs each node just as it is written."""

import itertools
import re

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import TensorProto
from onnx.reference import ReferenceEvaluator

from bench import models, quantisers
from bench.harness import Peer, error_of
from bench.library import Library
from bench.models import Net
from tests.conftest import on_each_target
from tests.quantised import both, check_model

MS = "com.microsoft."


def codes(net, dtype, *shape):
    limits = ml_dtypes.iinfo(dtype)
    return net.constant(net.random.integers(limits.min, limits.max + 1, shape), dtype)


def seven_bits(net, *shape):
    """Without VNNI, ONNX Runtime's sums of wider weights saturate."""
    return net.constant(net.random.integers(-64, 64, shape), np.int8)


def scales(net, size, *shape):
    return net.constant(size * net.random.uniform(0.5, 1.5, shape))


def check_codes(workspace, model):
    """A few may fall the other way at a tie, and no output may be all saturated."""
    actual, expected, texts = both(workspace, model)
    for ours, theirs in zip(actual, expected, strict=True):
        assert ours.dtype == theirs.dtype
        assert len(np.unique(theirs)) > 8
        gaps = np.abs(ours.astype(int) - theirs)
        assert gaps.max() <= 1
        assert gaps.mean() < 0.02
    return texts


def quantised_input(net, name, dtype, *shape):
    """Its codes, its scale and its zero point."""
    scaling = (net.constant(0.03), net.constant(119 if dtype == np.uint8 else -9, dtype))
    return net.node("QuantizeLinear", net.input(name, shape), *scaling), *scaling


@pytest.mark.parametrize("target", ["native", "x86-64-v3", "x86-64-v2"])
@pytest.mark.parametrize(("data", "weights"), [*itertools.product([np.uint8, np.int8], repeat=2)])
def test_sums_of_bytes_are_exact_at_the_ends_of_their_ranges(workspace, data, weights, target):
    net = Net({})
    ends = [np.iinfo(data).min, np.iinfo(data).max]
    shapes = {"matrix": [5, 70], "image": [1, 3, 9, 10], "deep": [1, 8, 6, 6]}
    x = {net.input(name, shape, data): shape for name, shape in shapes.items()}
    zero, own_zeros = net.constant(7, data), codes(net, weights, 19)
    filters = [
        codes(net, weights, *shape) for shape in ([19, 3, 3, 3], [8, 1, 3, 3], [19, 8, 1, 1])
    ]
    matrix = net.constant(
        net.random.choice(np.array([-128, 127, 255]).astype(weights), [70, 19]), weights
    )
    one = net.constant(5, weights)
    model = net.model(
        net.node("MatMulInteger", "matrix", matrix),
        net.node("MatMulInteger", "matrix", matrix, zero, own_zeros),
        net.node("ConvInteger", "image", filters[0], zero, pads=[1] * 4, strides=[2, 1]),
        net.node("ConvInteger", "deep", filters[1], zero, one, pads=[1] * 4, group=8),
        net.node("ConvInteger", "deep", filters[2], zero, one),
    )
    inputs = [net.random.choice(ends, shape).astype(data) for shape in x.values()]
    expected = ReferenceEvaluator(model).run(None, dict(zip(x, inputs, strict=True)))
    actual = workspace.load(model, "--target", target).run(inputs)
    for ours, theirs in zip(actual, expected, strict=True):
        np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
@on_each_target
def test_operators_on_codes(workspace, dtype):
    net = Net({})
    image = quantised_input(net, "image", dtype, 2, 12, 7, 8)
    other = quantised_input(net, "other", dtype, 2, 12, 7, 8)
    rows = quantised_input(net, "rows", dtype, 9, 40)
    middle = 128 if dtype == np.uint8 else 0
    out = (net.constant(0.047), net.constant(middle + 3, dtype))
    share = (net.constant(1 / 256), net.constant(middle - 128, dtype))

    def weights(*shape):
        return seven_bits(net, *shape), scales(net, 0.004, 20), net.constant([0] * 20, np.int8)

    bias = net.constant(net.random.integers(-9000, 9000, 20), np.int32)
    kept = net.constant(net.random.random([12, 7, 8]) < 0.5, bool)
    outputs = [
        net.node("QLinearConv", *image, *weights(20, 12, 3, 3), *out, bias, pads=[1] * 4),
        net.node("QLinearMatMul", *rows, *weights(40, 20), *out),
        net.node(MS + "QGemm", *rows, *weights(20, 40), bias, *out, transB=1, alpha=0.5),
        net.node(MS + "QLinearAdd", *image, *other, *out),
        net.node(MS + "QLinearMul", *image, *other, *out),
        net.node(MS + "QLinearSigmoid", *image, *share),
        net.node(MS + "QLinearLeakyRelu", *image, *out, alpha=0.2),
        net.node(MS + "QLinearAveragePool", *image, *out, kernel_shape=[3, 3], strides=[2, 2]),
        net.node(MS + "QLinearGlobalAveragePool", *image, net.constant(0.0037), out[1]),
        net.node(MS + "QLinearConcat", *out, *image, *other, axis=1),
        net.node(MS + "QLinearWhere", kept, *image, *other, *out),
        net.node(MS + "QLinearSoftmax", *rows, *share, axis=-1, opset=13),
    ]
    check_codes(workspace, net.model(*outputs))


@on_each_target
def test_products_that_give_floats(workspace):
    net = Net({"x": [2, 9, 40]})
    a, scale, zero = net.node_of(3, "DynamicQuantizeLinear", "x")
    b, steps, bias = seven_bits(net, 40, 48), scales(net, 0.004, 48), net.weight(48)
    outputs = [
        net.node(MS + "DynamicQuantizeMatMul", "x", b, steps, "", bias),
        net.node(MS + "MatMulIntegerToFloat", a, b, scale, steps, zero, codes(net, np.int8, 48)),
        net.node(MS + "QAttention", a, b, bias, scale, steps, "", zero, num_heads=2),
    ]
    actual, expected, _ = both(workspace, net.model(*outputs))
    assert error_of(actual, expected) < 1e-5


def test_a_tensor_of_zeros_gets_a_scale_of_one(workspace):
    net = Net({"x": [3, 4]})
    library = workspace.load(net.model(*net.node_of(3, "DynamicQuantizeLinear", "x")))
    y, scale, zero = library.run([np.zeros([3, 4], np.float32)])
    assert (y.tolist(), scale, zero) == ([[0] * 4] * 3, 1, 0)


@pytest.mark.parametrize(
    ("rows", "bits", "zeros"), [(1, 4, None), (37, 4, "packed"), (37, 4, "float"), (5, 8, "packed")]
)
@on_each_target
def test_weights_of_a_few_bits_stay_packed(workspace, rows, bits, zeros):
    net = Net({"x": [rows, 200]})
    zero = {
        None: "",
        "packed": codes(net, np.uint8, 70, -(-7 * bits // 8)),
        "float": scales(net, 8, 70, 7),
    }[zeros]
    inputs = ("x", codes(net, np.uint8, 70, 7, 4 * bits), scales(net, 0.01, 70 * 7), zero)
    y = net.node(
        MS + "MatMulNBits", *inputs, "", net.weight(70), K=200, N=70, bits=bits, block_size=32
    )
    actual, expected, texts = both(workspace, net.model(y))
    assert error_of(actual, expected) < 1e-5
    assert any("sum(" in text and f"uint8[70, {28 * bits}]" in text for text in texts)


@pytest.mark.parametrize(("kind", "depth"), [(0, 192), (1, 192), (1, 75)])
@on_each_target
def test_the_levels_of_bitsandbytes(workspace, kind, depth):
    net = Net({"x": [20, depth]})
    weights = (codes(net, np.uint8, -(-depth * 51 // 2)), scales(net, 0.1, -(-depth * 51 // 64)))
    y = net.node(MS + "MatMulBnb4", "x", *weights, K=depth, N=51, block_size=64, quant_type=kind)
    actual, expected, _ = both(workspace, net.model(y))
    assert error_of(actual, expected) < 1e-5


@pytest.mark.parametrize("dtype", [ml_dtypes.int4, ml_dtypes.uint4, np.uint8])
@on_each_target
def test_blocks_of_codes_in_a_table_and_in_a_product(workspace, dtype):
    net = Net({"x": [6, 131]}, opset=21)
    ids = net.node("ArgMax", "x", axis=1)
    width, zeros = (64, 2) if dtype == np.uint8 else (128, 4)
    table = (
        codes(net, dtype, 131, width),
        ids,
        scales(net, 0.1, 131, 4),
        codes(net, dtype, 131, zeros),
    )
    blocks = (codes(net, dtype, 131, 75), scales(net, 0.1, 9, 75), codes(net, dtype, 9, 75))
    model = net.model(
        net.node(MS + "GatherBlockQuantized", *table, block_size=32),
        net.node("MatMul", "x", net.node("DequantizeLinear", *blocks, axis=0, block_size=16)),
    )
    model.ir_version = 10
    actual, expected, texts = both(workspace, model)
    assert error_of(actual, expected) < 1e-5
    assert not any(re.search(r"constant.*float32\[131, (75|128)\]", text) for text in texts)


@pytest.mark.parametrize("kind", ["four bits", "halves", "bytes"])
def test_no_schedule_of_packed_weights_is_wrong(workspace, kind):
    net = Net({"x": [30, 192]})
    if kind == "four bits":
        weights = (codes(net, np.uint8, 72, 6, 16), scales(net, 0.01, 72, 6))
        y = net.node(MS + "MatMulNBits", "x", *weights, K=192, N=72, block_size=32)
    elif kind == "halves":
        weights = net.constant(net.random.standard_normal([192, 72]), np.float16)
        y = net.node("MatMul", "x", net.node("Cast", weights, to=TensorProto.FLOAT))
    else:
        weights = (codes(net, np.int8, 192, 72), scales(net, 0.01, 72))
        y = net.node("MatMul", "x", net.node("DequantizeLinear", *weights))
    path = workspace.save(net.model(y))
    job = workspace.json("tune", path, "--trials=30", "-o", "model.so")
    assert (job["failures"], job["trials"] >= 25) == (0, True)
    peer = Peer(path, optimized=False)
    assert error_of(Library(workspace.folder / "model.so").run(peer.inputs), peer.run()) < 1e-5


@pytest.mark.parametrize("half", [TensorProto.FLOAT16, TensorProto.BFLOAT16])
@on_each_target
def test_weights_of_sixteen_bits_stay_so(workspace, half):
    dtype = onnx.helper.tensor_dtype_to_np_dtype(half)
    net = Net({"x": [33, 150]})
    weights = net.random.standard_normal([150, 90]).astype(dtype)
    y = net.node("MatMul", net.node("Cast", "x", to=half), net.constant(weights, dtype))
    model = net.model(net.node("Cast", y, to=TensorProto.FLOAT))
    x = net.random.standard_normal([33, 150], np.float32)
    actual = workspace.load(model, "--emit=tasks").run([x])
    assert error_of(actual, [x.astype(dtype).astype(float) @ weights.astype(float)]) < 1e-5
    texts = [file.read_text() for file in (workspace.folder / "tasks").glob("*.task")]
    assert any("sum(" in text and "float16[150, 90]" in text for text in texts)


def test_inputs_and_outputs_of_bfloat16_are_passed_as_float32(workspace):
    half = ml_dtypes.bfloat16
    net = Net({})
    model = net.model(net.node("Mul", net.input("x", [40], half), net.constant(3, half)))
    x = net.random.standard_normal(40, np.float32)
    (found,) = workspace.load(model).run([x])
    wanted = (3 * x.astype(half).astype(np.float32)).astype(half).astype(np.float32)
    np.testing.assert_array_equal(found, wanted, strict=True)


@pytest.mark.parametrize("rows", [1, 30])
def test_bytes_stay_bytes_where_dot_products_are_of_int16(workspace, rows):
    net = Net({})
    x = net.random.integers(0, 256, [rows, 302], np.uint8)
    weights = net.random.integers(-128, 128, [302, 75], np.int8)
    y = net.node("MatMulInteger", net.input("x", x.shape, np.uint8), net.constant(weights, np.int8))
    path = workspace.save(net.model(y))
    job = workspace.json("tune", path, "--target=x86-64-v3", "--trials=20", "-o", "model.so")
    assert (job["failures"], job["trials"] >= 15) == (0, True)
    (found,) = Library(workspace.folder / "model.so").run([x])
    np.testing.assert_array_equal(found, x.astype(np.int32) @ weights, strict=True)
    steps = workspace.json("explain", path, "--target=x86-64-v3", "--task", job["tasks"][0]["key"])
    packs = [step["step"] for step in steps["steps"] if step["step"].startswith("pack")]
    assert len(packs) == 1
    assert "int16" not in packs[0]


@pytest.mark.parametrize(
    ("model", "quantiser"),
    [
        (lambda: models.mobilenet_v2(32), quantisers.static),
        (lambda: models.vit_tiny(48, 1, 64), quantisers.static),
        (lambda: models.vit_tiny(48, 1, 64), quantisers.dynamic),
    ],
)
def test_every_product_with_weights_is_a_sum_of_bytes(workspace, model, quantiser):
    _, texts = check_model(workspace, model(), quantiser)
    sums = [line for text in texts for line in text.splitlines() if "= sum(" in line]
    weighted = [line for line in sums if re.search(r"\bw\d*\[", line)]
    assert len(weighted) >= 5
    assert all(line.count("int32(") == 2 for line in weighted)


def test_a_quantised_model_tunes_with_no_wrong_candidate(workspace):
    path = workspace.save(models.resnet([1], True, 32))
    path = quantisers.static(path, Peer(path).feeds, reduce_range=True)  # As in seven_bits.
    job = workspace.json("tune", path, "--trials=60", "-o", "model.so")
    assert (job["failures"], job["trials"] >= 40) == (0, True)
    assert workspace.error_against_peer(path, "model.so") < 0.03


@pytest.mark.parametrize(
    ("scale", "zero", "attributes", "message"),
    [
        (0.0, np.uint8(0), {}, "its scale 'weight_0' holds 0, which nothing can be divided by"),
        (np.nan, np.uint8(0), {}, "its scale 'weight_0' holds nan, but must be finite"),
        ([1, 2, 3], np.uint8(0), {}, "must be one number, or [8] for each step along axis 1"),
        (1.0, np.zeros(3, np.int8), {}, "its zero point 'weight_1' is int8[3], but must be one"),
        (1.0, np.int32(0), {}, "its codes would be int32"),
        (np.ones([4, 3]), np.uint8(0), {"block_size": 4}, "or [4, 2] for each block of 4"),
        (1.0, np.uint8(0), {"block_size": -2}, "block_size is -2"),
    ],
)
def test_a_malformed_scaling_names_its_node(workspace, scale, zero, attributes, message):
    net = Net({"x": [4, 8]}, opset=21)
    scaling = (net.constant(scale), net.constant(zero, zero.dtype))
    refusal = workspace.refusal(net.model(net.node("QuantizeLinear", "x", *scaling, **attributes)))
    assert "QuantizeLinear 'QuantizeLinear_0': " in refusal
    assert message in refusal


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"block_size": 24}, "block_size is 24, but must be a power of two"),
        ({"bits": 3}, "bits is 3, but must be 2, 4 or 8"),
        ({"K": 96}, "'weight_0' is uint8[8, 2, 16], but its other inputs and attributes call for"),
    ],
)
def test_malformed_blocks_name_their_node(workspace, attributes, message):
    net = Net({"x": [4, 64]})
    inputs = ("x", codes(net, np.uint8, 8, 2, 16), scales(net, 1, 16))
    y = net.node(MS + "MatMulNBits", *inputs, **{"K": 64, "N": 8, "block_size": 32} | attributes)
    refusal = workspace.refusal(net.model(y))
    assert "MatMulNBits 'MatMulNBits_0': " in refusal
    assert message in refusal
