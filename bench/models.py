"""Well-known networks with seeded weights, written as PyTorch's exporter would write them.

Usage: python -m bench.models NAME FILE.onnx
"""

import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import TensorProto, helper, numpy_helper


class Net:
    """Builds a graph node by node. Tensors are known by their names."""

    def __init__(self, inputs: Mapping[str, Sequence[int | str]], opset: int = 17) -> None:
        self.inputs: list[onnx.ValueInfoProto] = []
        for name, shape in inputs.items():
            self.input(name, shape)
        self.opset = opset
        self.nodes: list[onnx.NodeProto] = []
        self.nested = 0  # Subgraphs and their nodes, which need names of their own.
        self.weights: list[TensorProto] = []
        self.random = np.random.default_rng(0)

    def input(self, name: str, shape: Sequence[int | str | None], dtype: type = np.float32) -> str:
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self.inputs.append(helper.make_tensor_value_info(name, kind, shape))
        return name

    def integers(self, *values: int) -> str:
        return self.constant(values, np.int64)

    def node(self, op: str, *inputs: str, **attributes: Any) -> str:
        return self.node_of(1, op, *inputs, **attributes)[0]

    def node_of(self, outputs: int, op: str, *inputs: str, **attributes: Any) -> list[str]:
        """`op` may start with its domain, as in com.microsoft.Gelu."""
        domain, _, op = op.rpartition(".")
        name = f"{op}_{len(self.nodes) + self.nested}"
        names = [f"{name}_out{number or ''}" for number in range(outputs)]
        attributes.setdefault("domain", domain or None)
        self.nodes.append(helper.make_node(op, inputs, names, name, **attributes))
        return names

    def subgraph(self, build: Callable[..., Sequence[str]], *types: type) -> onnx.GraphProto:
        """The nodes that `build` adds. It gets an input of each type, and returns the outputs."""
        first, name = len(self.nodes), f"graph_{len(self.nodes) + self.nested}"
        self.nested += 1
        kinds = [helper.np_dtype_to_tensor_dtype(np.dtype(dtype)) for dtype in types]
        inputs = [
            helper.make_tensor_value_info(f"{name}_in{number}", kind, None)
            for number, kind in enumerate(kinds)
        ]
        results = [self.node("Identity", x) for x in build(*(port.name for port in inputs))]
        nodes, self.nodes = self.nodes[first:], self.nodes[:first]
        self.nested += len(nodes)
        outputs = [onnx.ValueInfoProto(name=x) for x in results]
        return helper.make_graph(nodes, name, inputs, outputs)

    def constant(self, values: ArrayLike, dtype: type = np.float32) -> str:
        name = f"weight_{len(self.weights)}"
        self.weights.append(numpy_helper.from_array(np.asarray(values, dtype), name))
        return name

    def weight(self, *shape: int, scale: float = 1.0) -> str:
        return self.constant(self.random.standard_normal(shape, np.float32) * scale)

    def batch_norm(self, x: str, channels: int, gain: float = 1.0) -> str:
        gamma = self.constant(gain * self.random.uniform(0.7, 1.3, channels))
        variance = self.constant(self.random.uniform(0.7, 1.3, channels))
        beta, mean = self.weight(channels, scale=0.1), self.weight(channels, scale=0.1)
        return self.node("BatchNormalization", x, gamma, beta, mean, variance)

    def conv_norm(
        self,
        x: str,
        channels: tuple[int, int],
        size: int,
        stride: int = 1,
        *,
        group: int = 1,
        gain: float = 1.0,
    ) -> str:
        depth = channels[0] // group
        scale = (2 / (depth * size * size)) ** 0.5
        filters = self.weight(channels[1], depth, size, size, scale=scale)
        window = {"kernel_shape": [size] * 2, "strides": [stride] * 2, "pads": [size // 2] * 4}
        y = self.node("Conv", x, filters, group=group, **window)
        return self.batch_norm(y, channels[1], gain)

    def dense(self, x: str, rows: int, columns: int) -> str:
        y = self.node("MatMul", x, self.weight(rows, columns, scale=rows**-0.5))
        return self.node("Add", self.weight(columns, scale=0.1), y)

    def feed_forward(self, x: str, width: int) -> str:
        node, number = self.node, self.constant
        y = self.dense(x, width, 4 * width)
        gate = node("Add", node("Erf", node("Div", y, number(2**0.5))), number(1))
        return self.dense(node("Mul", node("Mul", y, gate), number(0.5)), 4 * width, width)

    def classify(self, x: str, channels: int) -> onnx.ModelProto:
        x = self.node("Flatten", self.node("GlobalAveragePool", x))
        matrix = self.weight(1000, channels, scale=channels**-0.5)
        return self.model(self.node("Gemm", x, matrix, self.weight(1000), transB=1))

    def model(self, *outputs: str) -> onnx.ModelProto:
        """Its outputs have no declared type or shape."""
        infos = [onnx.ValueInfoProto(name=name) for name in outputs]
        graph = helper.make_graph(self.nodes, "net", self.inputs, infos, self.weights)
        opsets = [helper.make_opsetid("", self.opset)]
        if any(node.domain == "com.microsoft" for node in self.nodes):
            opsets.append(helper.make_opsetid("com.microsoft", 1))
        return helper.make_model(graph, opset_imports=opsets, ir_version=8)


def resnet(depths: Sequence[int], bottleneck: bool, side: int) -> onnx.ModelProto:
    net = Net({"input": [1, 3, side, side]})
    x = net.node("Relu", net.conv_norm("input", (3, 64), 7, 2))
    x = net.node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    channels = 64
    for level, depth in enumerate(depths):
        width = 64 << level
        out = 4 * width if bottleneck else width
        for block in range(depth):
            stride = 2 if level > 0 and block == 0 else 1
            y = net.node("Relu", net.conv_norm(x, (channels, width), 1)) if bottleneck else x
            y = net.conv_norm(y, (width if bottleneck else channels, width), 3, stride)
            y = net.conv_norm(net.node("Relu", y), (width, out), 1 if bottleneck else 3, gain=0.4)
            if stride > 1 or channels != out:
                x = net.conv_norm(x, (channels, out), 1, stride, gain=0.7)
            x, channels = net.node("Relu", net.node("Add", y, x)), out
    return net.classify(x, channels)


def resnet18(side: int = 224) -> onnx.ModelProto:
    return resnet([2, 2, 2, 2], False, side)


def resnet50(side: int = 224) -> onnx.ModelProto:
    return resnet([3, 4, 6, 3], True, side)


def mobilenet_v2(side: int = 224) -> onnx.ModelProto:
    net = Net({"input": [1, 3, side, side]})

    def relu6(x: str) -> str:
        bounds = (numpy_helper.from_array(np.array(bound, np.float32)) for bound in (0, 6))
        return net.node("Clip", x, *(net.node("Constant", value=bound) for bound in bounds))

    x, channels = relu6(net.conv_norm("input", (3, 32), 3, 2)), 32
    levels = [(16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)]
    for out, repeats, first_stride in levels:
        for stride in [first_stride] + [1] * (repeats - 1):
            wide = channels if out == 16 else 6 * channels
            y = relu6(net.conv_norm(x, (channels, wide), 1)) if wide != channels else x
            y = relu6(net.conv_norm(y, (wide, wide), 3, stride, group=wide))
            y = net.conv_norm(y, (wide, out), 1, gain=0.6)
            x, channels = net.node("Add", x, y) if stride == 1 and channels == out else y, out
    return net.classify(relu6(net.conv_norm(x, (channels, 1280), 1)), 1280)


def product(rows: int = 128, depth: int = 768, columns: int = 3072) -> onnx.ModelProto:
    net = Net({"input": [rows, depth]})
    return net.model(net.node("MatMul", "input", net.weight(depth, columns, scale=depth**-0.5)))


def convolution(
    channels: int, side: int, size: int = 3, *, filters: int = 0, group: int = 1
) -> onnx.ModelProto:
    net = Net({"input": [1, channels, side, side]})
    y = net.conv_norm("input", (channels, filters or channels), size, group=group)
    return net.model(net.node("Relu", y))


def encoder(
    layers: int = 12, width: int = 768, words: int = 30522, head: int = 64
) -> onnx.ModelProto:
    """BERT's shape, with LayerNorm and GELU spelled out, and sizes computed in the graph."""
    net = Net({}, opset=14)
    ids = net.input("input_ids", ["batch", "seq"], np.int64)
    mask = net.input("attention_mask", ["batch", "seq"], np.int64)
    node, number, dense = net.node, net.constant, net.dense

    def normalize(x: str) -> str:
        x = node("Sub", x, node("ReduceMean", x, axes=[-1]))
        variance = node("ReduceMean", node("Pow", x, number(2)), axes=[-1])
        x = node("Div", x, node("Sqrt", node("Add", variance, number(1e-12))))
        return node("Add", node("Mul", x, net.weight(width)), net.weight(width))

    def regroup(x: str, *last: int) -> str:
        leading = node("Slice", node("Shape", x), net.integers(0), net.integers(2))
        return node("Reshape", x, node("Concat", leading, net.integers(*last), axis=0))

    def heads(x: str, perm: list[int]) -> str:
        return node("Transpose", regroup(dense(x, width, width), -1, head), perm=perm)

    length = node("Gather", node("Shape", ids), net.integers(1))
    positions = node("Slice", net.weight(512, width), net.integers(0), length)
    x = normalize(node("Add", node("Gather", net.weight(words, width), ids), positions))
    kept = node("Cast", node("Unsqueeze", mask, net.integers(1, 2)), to=TensorProto.FLOAT)
    penalty = node("Mul", node("Sub", number(1), kept), number(np.finfo(np.float32).min))
    for _ in range(layers):
        scores = node("MatMul", heads(x, [0, 2, 1, 3]), heads(x, [0, 2, 3, 1]))
        shares = node("Softmax", node("Add", node("Div", scores, number(head**0.5)), penalty))
        y = node("Transpose", node("MatMul", shares, heads(x, [0, 2, 1, 3])), perm=[0, 2, 1, 3])
        x = normalize(node("Add", dense(regroup(y, width), width, width), x))
        x = normalize(node("Add", net.feed_forward(x, width), x))
    return net.model(x)


def vit_tiny(side: int = 224, layers: int = 12, width: int = 192) -> onnx.ModelProto:
    net = Net({"input": [1, 3, side, side]})
    node = net.node

    def normalize(x: str) -> str:
        return node("LayerNormalization", x, net.weight(width), net.weight(width), epsilon=1e-6)

    filters = net.weight(width, 3, 16, 16, scale=768**-0.5)
    x = node("Conv", "input", filters, net.weight(width), strides=[16, 16])
    x = node("Transpose", node("Reshape", x, net.integers(1, width, -1)), perm=[0, 2, 1])
    x = node("Concat", net.weight(1, 1, width), x, axis=1)
    x = node("Add", x, net.weight(1, (side // 16) ** 2 + 1, width))
    for _ in range(layers):
        y = node(
            "Reshape", net.dense(normalize(x), width, 3 * width), net.integers(1, 0, 3, -1, 64)
        )
        y = node("Transpose", y, perm=[2, 0, 3, 1, 4])
        q, k, v = (node("Gather", y, net.constant(i, np.int64)) for i in range(3))
        scores = node("MatMul", q, node("Transpose", k, perm=[0, 1, 3, 2]))
        y = node("MatMul", node("Softmax", node("Mul", scores, net.constant(0.125))), v)
        y = node("Reshape", node("Transpose", y, perm=[0, 2, 1, 3]), net.integers(1, -1, width))
        x = node("Add", x, net.dense(y, width, width))
        x = node("Add", x, net.feed_forward(normalize(x), width))
    first = node("Gather", normalize(x), net.constant(0, np.int64), axis=1)
    return net.model(net.dense(first, width, 1000))


MODELS: dict[str, Callable[[], onnx.ModelProto]] = {
    "resnet18": resnet18,
    "resnet50": resnet50,
    "mobilenet_v2": mobilenet_v2,
    "product": product,
    "conv3x3": lambda: convolution(128, 28),
    "conv1x1": lambda: convolution(256, 56, 1, filters=64),
    "depthwise": lambda: convolution(384, 14, group=384),
    "bert_base": encoder,
    "minilm": lambda: encoder(layers=6, width=384, head=32),
    "vit_tiny": vit_tiny,
}


# The sizes that open dimensions are measured at, by the names that exporters give them.
USUAL_SIZES = {"batch": 1, "batch_size": 1, "seq": 128, "sequence_length": 128, "samples": 32000}


def dims_of(model: Path) -> list[str]:
    ports = onnx.load(model, load_external_data=False).graph.input
    names = {dim.dim_param for port in ports for dim in port.type.tensor_type.shape.dim}
    return [f"{name}={size}" for name, size in USUAL_SIZES.items() if name in names]


def write(name: str, folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(MODELS[name](), folder / f"{name}.onnx")
    return folder / f"{name}.onnx"


if __name__ == "__main__":
    if len(sys.argv) != 3 or sys.argv[1] not in MODELS:
        sys.exit(f"{__doc__}NAME is one of: {', '.join(MODELS)}")
    onnx.save(MODELS[sys.argv[1]](), sys.argv[2])
