"""Seeded graphs of a few operators each. A shape may hold the symbolic dimensions 'n' and 'm'."""

import math
import random

import numpy as np
from onnx import TensorProto, helper

from bench.models import Net

RANGES = {"n": (1, 9), "m": (3, 40)}


class RandomGraph:
    """Grows a graph. Each step adds a float32 tensor, or returns None if it does not fit."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.net = Net({}, self.random.choice([13, 17, 18, 21]))
        self.is_dynamic = seed % 2 == 1
        x, shape = self.new_input([self.extent() for _ in range(self.random.randint(1, 4))])
        self.tensors = [(x, shape)]
        steps = self.steps()
        for _ in range(self.random.randint(2, 14)):
            x, shape = self.random.choice(self.tensors[-2:] + self.tensors[-1:] * 3)
            if (made := self.random.choice(steps)(x, list(shape))) and 0 < len(made[1]) <= 5:
                self.tensors.append(made)
        outputs = {self.tensors[-1][0], self.random.choice(self.tensors)[0]}
        self.model = self.net.model(*sorted(outputs))
        used = {d.dim_param for i in self.net.inputs for d in i.type.tensor_type.shape.dim}
        self.ranges = {name: ends for name, ends in RANGES.items() if name in used}

    def steps(self):
        names = sorted(vars(RandomGraph))
        return [getattr(self, name) for name in names if name.startswith("step_")]

    def extent(self):
        symbolic = [*RANGES] * 3 if self.is_dynamic else []
        return self.random.choice([1, 2, 3, 4, 5, 6, 8, 12, 16, 17, 33, *symbolic])

    def new_input(self, shape):
        return self.net.input(f"x{len(self.net.inputs)}", shape), shape

    def operand(self, shape):
        """An earlier tensor, a weight or a new input."""
        earlier = [name for name, other in self.tensors if other == shape]
        if earlier and self.random.random() < 0.7:
            return self.random.choice(earlier)
        if self.is_fixed(shape) and self.random.random() < 0.7:
            return self.net.weight(*shape)
        return self.new_input(shape)[0]

    @staticmethod
    def is_fixed(shape):
        return all(isinstance(extent, int) for extent in shape)

    def axis(self, shape):
        return self.random.choice([len(shape) - 1, self.random.randrange(len(shape))])

    def shape_of(self, x, start, end):
        """Part of the shape of `x`, computed in the graph as an exporter would."""
        net = self.net
        return net.node("Slice", net.node("Shape", x), net.integers(start), net.integers(end))

    def step_activation(self, x, shape):
        names = "Abs Cos Elu Erf HardSigmoid LeakyRelu Neg Relu Selu Sigmoid Sin Softplus Tanh"
        return self.net.node(self.random.choice(names.split()), x), shape

    def step_gate(self, x, shape):
        return self.net.node("Mul", x, self.net.node("Sigmoid", x)), shape

    def step_arithmetic(self, x, shape):
        other = [self.random.choice([extent, extent, 1]) for extent in shape]
        other = self.random.choice([shape, other[self.random.randint(0, len(shape)) :]])
        operands = self.random.sample([x, self.operand(other)], 2)
        return self.net.node(self.random.choice(["Add", "Sub", "Mul", "Max"]), *operands), shape

    def step_where(self, x, shape):
        net = self.net
        condition = net.node("Less", self.new_input(shape[-1:])[0], net.constant(0.3))
        return net.node("Where", condition, x, self.operand(shape)), shape

    def step_integers(self, x, shape):
        net = self.net
        kind = self.random.choice([TensorProto.INT32, TensorProto.INT64])
        whole = net.node(
            "Cast", net.node("Mul", self.new_input(shape)[0], net.constant(8)), to=kind
        )
        three = net.constant(-3, helper.tensor_dtype_to_np_dtype(kind))
        whole = net.node(self.random.choice(["Div", "Mod", "Min"]), whole, three)
        return net.node("Add", x, net.node("Cast", whole, to=TensorProto.FLOAT)), shape

    def step_matmul(self, x, shape):
        columns = self.extent()
        batch = self.random.choice([[], shape[:-2]])
        if self.random.random() < 0.5:
            other = self.operand([*batch, shape[-1], columns])
        else:
            swap = [*range(len(batch)), len(batch) + 1, len(batch)]
            other = self.net.node(
                "Transpose", self.operand([*batch, columns, shape[-1]]), perm=swap
            )
        product = self.net.node("MatMul", x, other)
        return self.net.node("Mul", product, self.net.constant(0.3)), [*shape[:-1], columns]

    def step_reduce(self, x, shape):
        axes = sorted({self.axis(shape), self.axis(shape)})
        keep = self.random.randint(0, 1)
        op = self.random.choice(["ReduceMean", "ReduceMax", "ReduceMin", "ReduceL2", "ReduceL1"])
        if self.net.opset >= 18:
            y = self.net.node(op, x, self.net.integers(*axes), keepdims=keep)
        else:
            y = self.net.node(op, x, axes=axes, keepdims=keep)
        return y, [1 if i in axes else n for i, n in enumerate(shape) if keep or i not in axes]

    def step_softmax(self, x, shape):
        op = self.random.choice(["Softmax", "LogSoftmax"])
        return self.net.node(op, x, axis=self.axis(shape)), shape

    def step_normalize(self, x, shape):
        if self.net.opset < 17:
            return None
        axis = self.axis(shape)
        scale = self.operand(shape[axis:])
        return self.net.node("LayerNormalization", x, scale, axis=axis, epsilon=0.1), shape

    def step_cumsum(self, x, shape):
        flags = {"exclusive": self.random.randint(0, 1), "reverse": self.random.randint(0, 1)}
        axis = self.net.constant(self.axis(shape), np.int64)
        return self.net.node("CumSum", x, axis, **flags), shape

    def step_transpose(self, x, shape):
        perm = self.random.sample(range(len(shape)), len(shape))
        return self.net.node("Transpose", x, perm=perm), [shape[axis] for axis in perm]

    def step_split_axis(self, x, shape):
        axis = self.axis(shape)
        if not self.is_fixed([shape[axis]]):
            return None
        parts = self.random.choice([n for n in range(1, 7) if shape[axis] % n == 0])
        pieces = [self.shape_of(x, 0, axis), self.net.integers(parts, -1)]
        wanted = self.net.node("Concat", *pieces, self.shape_of(x, axis + 1, 9), axis=0)
        shape[axis : axis + 1] = [parts, shape[axis] // parts]
        return self.net.node("Reshape", x, wanted), shape

    def step_merge_axes(self, x, shape):
        axis = self.random.randrange(len(shape))
        if not self.is_fixed(shape[axis : axis + 2]):
            return None
        pieces = [self.shape_of(x, 0, axis), self.net.integers(-1), self.shape_of(x, axis + 2, 9)]
        shape[axis : axis + 2] = [math.prod(shape[axis : axis + 2])]
        return self.net.node("Reshape", x, self.net.node("Concat", *pieces, axis=0)), shape

    def step_flatten_and_back(self, x, shape):
        flat = self.net.node("Flatten", x, axis=self.random.randint(0, len(shape)))
        flat = self.net.node(self.random.choice(["Softmax", "Tanh"]), flat)
        return self.net.node("Reshape", flat, self.net.node("Shape", x)), shape

    def step_unsqueeze_and_expand(self, x, shape):
        axis, count = self.random.randint(0, len(shape)), self.random.randint(1, 3)
        y = self.net.node("Unsqueeze", x, self.net.integers(axis))
        wanted = self.net.integers(count, *[1] * (len(shape) - axis))
        return self.net.node("Expand", y, wanted), [*shape[:axis], count, *shape[axis:]]

    def step_slice(self, x, shape):
        axis = self.axis(shape)
        bounds = (-1, -(2**63), -1)
        if self.is_fixed([shape[axis]]):
            start = self.random.randrange(shape[axis])
            bounds = (
                start,
                *self.random.choice([(2**63 - 1, 1), (99, 2), (start + 1, 1), (-99, -3)]),
            )
            shape[axis] = len(range(shape[axis])[slice(*bounds)])
        start, end, step = (self.net.integers(bound) for bound in bounds)
        y = self.net.node("Slice", x, start, end, self.net.integers(axis), step)
        return (y, shape) if shape[axis] != 0 else None

    def step_concat(self, x, shape):
        axis = self.axis(shape)
        if not self.is_fixed([shape[axis]]):  # Rotate it, so that its length stays the same.
            one, axes = self.net.integers(1), self.net.integers(axis)
            longer = self.net.node(
                "Concat", x, self.operand([*shape[:axis], 1, *shape[axis + 1 :]]), axis=axis
            )
            return self.net.node("Slice", longer, one, self.net.integers(2**62), axes), shape
        extra = self.random.choice([shape[axis], 1, 8])
        other = self.operand([*shape[:axis], extra, *shape[axis + 1 :]])
        shape[axis] += extra
        return self.net.node("Concat", *self.random.sample([x, other], 2), axis=axis), shape

    def step_pad(self, x, shape):
        axis = self.axis(shape)
        if not self.is_fixed([shape[axis]]) or shape[axis] < 3:
            return None
        pads = [0] * 2 * len(shape)
        pads[axis], pads[len(shape) + axis] = self.random.randint(0, 2), self.random.randint(0, 2)
        shape[axis] += sum(pads)
        mode = self.random.choice(["constant", "edge", "reflect"])
        return self.net.node("Pad", x, self.net.integers(*pads), mode=mode), shape

    def step_gather(self, x, shape):
        axis = self.axis(shape)
        least = RANGES[shape[axis]][0] if shape[axis] in RANGES else shape[axis]
        indices = [self.random.randrange(-least, least) for _ in range(self.random.randint(1, 9))]
        shape[axis] = len(indices)
        return self.net.node("Gather", x, self.net.integers(*indices), axis=axis), shape

    def step_triangle(self, x, shape):
        if len(shape) < 2 or self.net.opset < 14:
            return None
        return self.net.node("Trilu", x, upper=self.random.randint(0, 1)), shape

    def step_convolution(self, x, shape):
        if len(shape) < 3 or not self.is_fixed([shape[1]]):
            return None
        group = self.random.choice([1, 1, shape[1]])
        taps = [self.random.choice([1, 3]) for _ in shape[2:]]
        pads = [n // 2 for n in taps] * 2
        filters = group * self.random.choice([1, 2, 9])
        weights = self.net.weight(filters, shape[1] // group, *taps, scale=0.3)
        y = self.net.node("Conv", x, weights, self.net.weight(filters), pads=pads, group=group)
        return y, [shape[0], filters, *shape[2:]]

    def step_pool(self, x, shape):
        if len(shape) < 3:
            return None
        window = {"kernel_shape": [3] * len(shape[2:]), "pads": [1] * 2 * len(shape[2:])}
        return self.net.node(self.random.choice(["MaxPool", "AveragePool"]), x, **window), shape

    def step_enlarge_and_shrink(self, x, shape):
        if len(shape) != 4 or not self.is_fixed([shape[1]]):
            return None
        net = self.net
        if self.random.random() < 0.5:
            mode = self.random.choice(["nearest", "linear"])
            y = net.node("Resize", x, "", net.constant([1, 1, 2, 2]), mode=mode)
        else:
            weights = net.weight(shape[1], shape[1], 4, 4, scale=0.2)
            y = net.node("ConvTranspose", x, weights, strides=[2, 2], pads=[1] * 4)
        return net.node("MaxPool", y, kernel_shape=[2, 2], strides=[2, 2]), shape
