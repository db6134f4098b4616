"""Random graphs that also branch, loop, keep state and compute their sizes."""

import numpy as np
from onnx import TensorProto, helper

from tests.random_graph import RandomGraph

KEEPING_SHAPE = ["activation", "gate", "arithmetic", "softmax", "cumsum", "flatten_and_back"]


def loop(net, body, most, condition, *floats):
    """`body` takes the count, the condition and the floats, and returns all but the count."""
    graph = net.subgraph(body, np.int64, np.bool_, *[np.float32] * len(floats))
    for scalar in graph.input[:2]:
        scalar.type.tensor_type.shape.SetInParent()
    return net.node_of(len(graph.output) - 1, "Loop", most, condition, *floats, body=graph)


class RandomControl(RandomGraph):
    def __init__(self, seed):
        self.depth = 0
        super().__init__(seed)

    def steps(self):
        own = [getattr(self, name) for name in vars(RandomControl) if name.startswith("step_")]
        return super().steps() + own * 4

    def changed(self, x, shape):
        """A few steps that keep the shape, and perhaps more control flow."""
        self.depth += 1
        for _ in range(self.random.randint(0, 2)):
            name = self.random.choice(KEEPING_SHAPE + ["branch", "loop"] * (self.depth < 3))
            x, _ = getattr(self, f"step_{name}")(x, list(shape))
        self.depth -= 1
        return x

    def coin(self):
        """An input decides it, so that no rounding can."""
        net = self.net
        total = net.node("ReduceSum", self.new_input([self.extent()])[0], keepdims=0)
        return net.node("Less", total, net.constant(self.random.uniform(-1, 1)))

    def step_branch(self, x, shape):
        condition = self.coin()
        arms = {
            f"{arm}_branch": self.net.subgraph(lambda: [self.changed(x, shape)])
            for arm in ("then", "else")
        }
        return self.net.node("If", condition, **arms), shape

    def step_loop(self, x, shape):
        net = self.net

        def body(count, _, carried):
            stop = net.constant(self.random.randint(0, 4), np.int64)
            counted = net.node("Add", carried, net.node("Cast", count, to=TensorProto.FLOAT))
            return [net.node("Less", count, stop), net.node("Tanh", self.changed(counted, shape))]

        most = net.constant(self.random.randint(0, 3), np.int64)
        return loop(net, body, most, self.coin(), x)[0], shape

    def step_scan(self, x, shape):
        if len(shape) < 2:
            return None
        net = self.net

        def body(state, row):
            state = net.node("Tanh", self.changed(net.node("Add", state, row), shape[1:]))
            return [state, net.node("Mul", state, row)]

        graph = net.subgraph(body, np.float32, np.float32)
        for port in graph.output:  # ONNX Runtime needs their ranks.
            unknown = [None] * len(shape[1:])
            port.CopyFrom(helper.make_tensor_value_info(port.name, TensorProto.FLOAT, unknown))
        settings = {
            "body": graph,
            "num_scan_inputs": 1,
            "scan_input_directions": [self.random.randint(0, 1)],
        }
        last, rows = net.node_of(2, "Scan", self.operand(shape[1:]), x, **settings)
        return net.node("Add", rows, last), shape

    def step_growing_state(self, x, shape):
        net, axis = self.net, self.axis(shape)

        def body(_, go_on, past):
            return [go_on, net.node("Concat", past, self.changed(x, shape), axis=axis)]

        rounds = net.constant(self.random.randint(0, 3), np.int64)
        (grown,) = loop(net, body, rounds, net.constant(True, np.bool_), x)
        total = net.node("ReduceSum", grown, net.integers(axis))
        return net.node("Add", x, net.node("Tanh", total)), shape

    def step_compress(self, x, shape):
        net, axis = self.net, self.axis(shape)
        kept = net.node("Less", self.new_input([shape[axis]])[0], net.constant(0))
        if self.random.random() < 0.5:
            some = net.node("Compress", x, kept, axis=axis)
        else:
            places = net.node("Squeeze", net.node("NonZero", kept), net.integers(0))
            some = net.node("Gather", x, places, axis=axis)
        total = net.node("ReduceSum", net.node("Tanh", some), net.integers(axis))
        return net.node("Add", x, total), shape

    def step_sort(self, x, shape):
        axis = self.axis(shape)
        settings = {"axis": axis, "largest": self.random.randint(0, 1)}
        count = self.shape_of(x, axis, axis + 1)
        return self.net.node_of(2, "TopK", x, count, **settings)[0], shape

    def step_recurrent(self, x, shape):
        if len(shape) != 3 or not self.is_fixed(shape[2:]):
            return None
        net, hidden = self.net, self.random.choice([1, 5, 16])
        op, gates = self.random.choice([("RNN", 1), ("GRU", 3), ("LSTM", 4)])
        weights = (net.weight(1, gates * hidden, depth, scale=0.2) for depth in (shape[2], hidden))
        direction = self.random.choice(["forward", "reverse"])
        y = net.node(op, x, *weights, hidden_size=hidden, direction=direction)
        return net.node("Squeeze", y, net.integers(1)), [*shape[:2], hidden]
