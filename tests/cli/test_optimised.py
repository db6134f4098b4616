"""The operators that ONNX Runtime's optimisers write match ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
import pytest

from bench import models
from bench.harness import Peer, error_of
from bench.models import Net
from tests.conftest import on_each_target

MS = "com.microsoft."


def check(workspace, model, **given):
    """`given` has the inputs that are no floats."""
    peer = Peer(workspace.save(model), optimized=False)
    peer.feeds |= given
    assert error_of(workspace.load(model).run(list(peer.feeds.values())), peer.run()) < 1e-5


@on_each_target
def test_activations_and_products(workspace):
    net = Net({"x": [3, 3, 10], "image": [1, 4, 6, 7], "rows": [5, 10]})
    bias, filters = net.weight(10), (net.weight(4, 4, 3, 3), net.weight(4))
    activations = {
        "Relu": [],
        "Tanh": [],
        "LeakyRelu": [0.2],
        "Clip": [0.0, 6.0],
        "HardSigmoid": [0.3, 0.4],
    }
    outputs = [
        net.node(MS + "Gelu", "x"),
        net.node(MS + "BiasGelu", "x", bias),
        net.node(MS + "FastGelu", "x"),
        net.node(MS + "FastGelu", "x", bias),
        net.node(MS + "QuickGelu", "x"),
        net.node(MS + "FusedMatMul", "x", "x", transB=1, alpha=0.3),
        net.node(
            MS + "FusedMatMul", "x", net.weight(3, 3, 6), transA=1, transBatchA=1, transBatchB=1
        ),
        net.node(
            MS + "FusedGemm",
            "rows",
            net.weight(10, 10),
            bias,
            activation="LeakyRelu",
            activation_alpha=0.1,
        ),
        net.node(MS + "FusedConv", "image", *filters, "image", pads=[1] * 4, activation="Relu"),
        *(
            net.node(
                MS + "FusedConv",
                "image",
                *filters,
                activation=name,
                activation_params=values or None,
            )
            for name, values in activations.items()
        ),
    ]
    check(workspace, net.model(*outputs))


@on_each_target
def test_normalisations(workspace):
    net = Net({"x": [2, 5, 24], "skip": [1, 5, 24]})
    gain, shift, bias = (net.weight(24) for _ in range(3))
    plain = net.node_of(4, MS + "SkipLayerNormalization", "x", "skip", gain, shift, bias)
    simple = net.node_of(4, MS + "SkipSimplifiedLayerNormalization", "x", "skip", gain, bias)
    for node in net.nodes:
        node.output[1] = node.output[2] = ""
    alone = net.node("SimplifiedLayerNormalization", "x", gain, epsilon=1e-6)
    check(workspace, net.model(plain[0], plain[3], simple[0], simple[3], alone))


@on_each_target
def test_embeddings(workspace):
    net = Net({})
    given = {
        "ids": net.random.integers(50, size=[2, 6], dtype=np.int32),
        "segments": net.random.integers(2, size=[2, 6], dtype=np.int32),
        "mask": np.int32(np.arange(6) < [[6], [4]]),
    }
    ids, segments, mask = (net.input(name, [2, 6], np.int32) for name in given)
    tables = (net.weight(rows, 20) for rows in (50, 9, 2))
    inputs = (ids, segments, *tables, net.weight(20), net.weight(20), mask)
    check(workspace, net.model(*net.node_of(3, MS + "EmbedLayerNormalization", *inputs)), **given)


def quantised_dynamically(workspace, model, operator):
    from onnxruntime.quantization import quantize_dynamic

    for output in model.graph.output:
        output.type.tensor_type.elem_type = output.type.tensor_type.elem_type or 1
    path = workspace.folder / "bytes.onnx"
    options = {"DefaultTensorType": onnx.TensorProto.FLOAT}
    quantize_dynamic(workspace.save(model), path, per_channel=True, extra_options=options)
    assert operator in [node.op_type for node in onnx.load(path).graph.node]
    return onnx.load(path)


def test_quantised_embeddings(workspace):
    net = Net({})
    ids, segments = (net.input(name, [2, 6], np.int32) for name in ("ids", "segments"))
    tables = (net.weight(rows, 20) for rows in (50, 9, 2))
    inputs = (ids, segments, *tables, net.weight(20), net.weight(20))
    model = net.model(net.node_of(2, MS + "EmbedLayerNormalization", *inputs)[0])
    counts = {"ids": 50, "segments": 2}
    given = {
        name: net.random.integers(n, size=[2, 6], dtype=np.int32) for name, n in counts.items()
    }
    check(workspace, quantised_dynamically(workspace, model, "QEmbedLayerNormalization"), **given)


def test_a_quantised_lstm_is_as_near_to_the_float_one_as_onnx_runtimes(workspace):
    net = Net({"x": [5, 2, 6]})
    weights = (net.weight(2, 32, 6, scale=0.4), net.weight(2, 32, 8, scale=0.4), net.weight(2, 64))
    model = net.model(net.node("LSTM", "x", *weights, hidden_size=8, direction="bidirectional"))
    exact = Peer(workspace.save(model)).run()
    library = workspace.load(quantised_dynamically(workspace, model, "DynamicQuantizeLSTM"))
    peer = Peer(workspace.folder / "bytes.onnx")
    assert error_of(library.run(peer.inputs), exact) < min(0.02, 1.2 * error_of(peer.run(), exact))


MASKS = {
    "ends": [9, 5],
    "ends and starts": [9, 7, 2, 0],
    "keys": np.arange(9) < [[9], [5]],
    "pairs": np.random.default_rng(0).random([2, 6, 9]) < 0.7,
}


@pytest.mark.parametrize(("mask", "unidirectional"), [*zip(MASKS, [0, 0, 1, 0], strict=True)])
@on_each_target
def test_attention_with_a_past(workspace, mask, unidirectional):
    net = Net({"x": [2, 6, 20], "past": [2, 2, 3, 3, 8]})
    values = np.array(MASKS[mask], np.int32)
    inputs = (
        net.weight(20, 72, scale=0.2),
        net.weight(72),
        net.input("mask", values.shape, np.int32),
    )
    outputs = net.node_of(
        2, MS + "Attention", "x", *inputs, "past", num_heads=3, unidirectional=unidirectional
    )
    check(workspace, net.model(*outputs), mask=values)


@on_each_target
def test_attention_to_another_sequence(workspace):
    net = Net({"q": [2, 6, 24], "k": [2, 9, 24], "v": [2, 9, 12], "bias": [1, 3, 6, 9]})
    mask = net.input("mask", [2, 9], np.int32)
    sizes = {"qkv_hidden_sizes": [12, 12, 6], "num_heads": 3, "scale": 0.2}
    outputs = [
        net.node(
            MS + "MultiHeadAttention", "q", "k", "v", net.weight(60), mask, "bias", num_heads=3
        ),
        net.node(
            MS + "Attention", "k", net.weight(24, 30, scale=0.2), net.weight(30), mask, **sizes
        ),
    ]
    check(workspace, net.model(*outputs), mask=np.int32(MASKS["keys"]))


@on_each_target
def test_attention_that_extends_a_cache(workspace):
    net = Net(dict.fromkeys("qkv", (2, 4, 24)) | dict.fromkeys(["keys", "values"], (2, 3, 5, 8)))
    inputs = (*"qkv", "", "", "", "keys", "values")
    outputs = net.node_of(3, MS + "MultiHeadAttention", *inputs, num_heads=3, unidirectional=1)
    check(workspace, net.model(*outputs))


@pytest.mark.parametrize(
    "model", [lambda: models.vit_tiny(48, 1, 64), lambda: models.mobilenet_v2(32)]
)
def test_a_model_that_onnx_runtime_has_saved_optimised(workspace, model):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(saved := workspace.folder / "optimised.onnx")
    onnxruntime.InferenceSession(workspace.save(model()), options)
    assert any(node.domain == "com.microsoft" for node in onnx.load(saved).graph.node)
    workspace.run("compile", saved, "-o", "model.so")
    assert workspace.error_against_peer(saved, "model.so") < 1e-5
