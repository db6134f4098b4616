"""The layers that the architectures are made of."""

import math
from collections.abc import Sequence

import numpy as np

from bench.models import Net

Extent = int | str  # A name is an open dimension.


class Blocks(Net):
    """A network with one input of shape [batch, channels, ...]. It knows each tensor's channels."""

    def __init__(self, batch: Extent, channels: int, *sides: Extent) -> None:
        super().__init__({"input": [batch, channels, *sides]})
        self.rank = len(sides)
        self.widths = {"input": channels}

    def known(self, x: str, channels: int) -> str:
        self.widths[x] = channels
        return x

    def like(self, op: str, x: str, *others: str, **attributes: object) -> str:
        """A node that keeps the channels of `x`."""
        return self.known(self.node(op, x, *others, **attributes), self.widths[x])

    def act(self, x: str, kind: str) -> str:
        if kind == "Silu":
            return self.like("Mul", x, self.node("Sigmoid", x))
        if kind == "Gelu":
            erf = self.node("Erf", self.node("Div", x, self.constant(2**0.5)))
            y = self.like("Mul", x, self.node("Add", erf, self.constant(1)))
            return self.like("Mul", y, self.constant(0.5))
        return self.like(kind, x) if kind else x

    def conv(
        self,
        x: str,
        filters: int,
        size: int = 1,
        stride: int = 1,
        *,
        group: int = 1,
        dilation: int = 1,
        pad: int | None = None,
        act: str = "Relu",
    ) -> str:
        """With a bias, as a batch normalisation leaves it. By default it pads to keep its size."""
        shape = [filters, self.widths[x] // group, *[size] * self.rank]
        weights = self.weight(*shape, scale=((1.5 if act else 0.5) / math.prod(shape[1:])) ** 0.5)
        y = self.node(
            "Conv",
            x,
            weights,
            self.weight(filters, scale=0.1),
            group=group,
            kernel_shape=[size] * self.rank,
            strides=[stride] * self.rank,
            dilations=[dilation] * self.rank,
            pads=[dilation * (size // 2) if pad is None else pad] * 2 * self.rank,
        )
        return self.act(self.known(y, filters), act)

    def depthwise(
        self, x: str, size: int, stride: int = 1, act: str = "", dilation: int = 1
    ) -> str:
        width = self.widths[x]
        return self.conv(x, width, size, stride, group=width, dilation=dilation, act=act)

    def deconv(self, x: str, filters: int, size: int, stride: int, act: str = "Relu") -> str:
        """A transposed convolution that makes each side `stride` times as long."""
        terms = self.widths[x] * (size / stride) ** self.rank
        pad = (size - stride + 1) // 2
        y = self.node(
            "ConvTranspose",
            x,
            self.weight(self.widths[x], filters, *[size] * self.rank, scale=terms**-0.5),
            self.weight(filters, scale=0.1),
            strides=[stride] * self.rank,
            pads=[pad] * 2 * self.rank,
            output_padding=[2 * pad - size + stride] * self.rank,
        )
        return self.act(self.known(y, filters), act)

    def pool(self, x: str, size: int, stride: int, pad: int = 0, op: str = "MaxPool") -> str:
        window = {"kernel_shape": [size] * self.rank, "strides": [stride] * self.rank}
        return self.like(op, x, pads=[pad] * 2 * self.rank, **window)

    def join(self, parts: Sequence[str]) -> str:
        return self.known(self.node("Concat", *parts, axis=1), sum(self.widths[x] for x in parts))

    def part(self, x: str, first: int, end: int) -> str:
        bounds = (self.integers(number) for number in (first, end, 1))
        return self.known(self.node("Slice", x, *bounds), end - first)

    def enlarge(self, x: str, factor: int, mode: str = "nearest") -> str:
        scales = self.constant([1, 1, *[factor] * self.rank])
        floors = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        return self.like("Resize", x, "", scales, mode=mode, **floors if mode == "nearest" else {})

    def excite(self, x: str, narrow: int, act: str = "Relu", gate: str = "Sigmoid") -> str:
        y = self.conv(self.like("GlobalAveragePool", x), narrow, act=act)
        return self.like("Mul", x, self.conv(y, self.widths[x], act=gate))

    def normalize(self, x: str, width: int) -> str:
        """Along the last axis."""
        scale = self.constant(self.random.uniform(0.7, 1.3, width))
        return self.node("LayerNormalization", x, scale, self.weight(width, scale=0.1))

    def reshape(self, x: str, *shape: int) -> str:
        return self.node("Reshape", x, self.integers(*shape))

    def turn(self, x: str, *perm: int) -> str:
        return self.node("Transpose", x, perm=perm)

    def attention(self, x: str, width: int, heads: int, bias: str = "") -> str:
        """Of [batch, tokens, width], with one projection for the queries, keys and values."""
        y = self.reshape(self.dense(x, width, 3 * width), 0, 0, 3, heads, width // heads)
        y = self.turn(y, 2, 0, 3, 1, 4)
        q, k, v = (self.node("Gather", y, self.constant(i, np.int64)) for i in range(3))
        scores = self.node("MatMul", q, self.turn(k, 0, 1, 3, 2))
        scores = self.node("Mul", scores, self.constant((width // heads) ** -0.5))
        shares = self.node("Softmax", self.node("Add", scores, bias) if bias else scores)
        y = self.reshape(self.turn(self.node("MatMul", shares, v), 0, 2, 1, 3), 0, 0, width)
        return self.dense(y, width, width)

    def transformer(self, x: str, width: int, heads: int, layers: int, bias: str = "") -> str:
        for _ in range(layers):
            x = self.node("Add", x, self.attention(self.normalize(x, width), width, heads, bias))
            x = self.node("Add", x, self.feed_forward(self.normalize(x, width), width))
        return self.normalize(x, width)
