"""Networks that give an image, or a clip, its class."""

import numpy as np
from onnx import ModelProto

from bench.architectures.blocks import Blocks, Extent


def classes(net: Blocks, x: str) -> ModelProto:
    return net.classify(x, net.widths[x])


def residual(net: Blocks, x: str, y: str, stride: int) -> str:
    if stride > 1 or net.widths[x] != net.widths[y]:
        x = net.conv(x, net.widths[y], 1, stride, act="")
    return net.act(net.like("Add", y, x), "Relu")


def resnext50(batch: Extent = 1, side: Extent = 224) -> ModelProto:
    net = Blocks(batch, 3, side, side)
    x = net.pool(net.conv("input", 64, 7, 2), 3, 2, 1)
    for level, depth in enumerate([3, 4, 6, 3]):
        for stride in [2 if level else 1] + [1] * (depth - 1):
            y = net.conv(net.conv(x, 128 << level), 128 << level, 3, stride, group=32)
            x = residual(net, x, net.conv(y, 256 << level, act=""), stride)
    return classes(net, x)


def regnet_y_400mf(batch: Extent = 1, side: Extent = 224) -> ModelProto:
    net = Blocks(batch, 3, side, side)
    x = net.conv("input", 32, 3, 2)
    for width, depth in [(48, 1), (104, 3), (208, 6), (440, 6)]:
        for stride in [2] + [1] * (depth - 1):
            y = net.conv(net.conv(x, width), width, 3, stride, group=width // 8)
            y = net.excite(y, net.widths[x] // 4)
            x = residual(net, x, net.conv(y, width, act=""), stride)
    return classes(net, x)


def shufflenet_v2(side: int = 224) -> ModelProto:
    net = Blocks(1, 3, side, side)
    x, side = net.pool(net.conv("input", 24, 3, 2), 3, 2, 1), side // 4
    for half, depth in [(58, 4), (116, 8), (232, 4)]:
        side //= 2
        for stride in [2] + [1] * (depth - 1):
            if stride == 2:
                kept = net.conv(net.depthwise(x, 3, 2), half)
            else:
                kept, x = net.part(x, 0, half), net.part(x, half, 2 * half)
            y = net.join([kept, net.conv(net.depthwise(net.conv(x, half), 3, stride), half)])
            y = net.turn(net.reshape(y, 1, 2, half, side, side), 0, 2, 1, 3, 4)
            x = net.known(net.reshape(y, 1, 2 * half, side, side), 2 * half)
    return classes(net, net.conv(x, 1024))


def squeezenet(batch: Extent = 1, side: Extent = 224) -> ModelProto:
    net = Blocks(batch, 3, side, side)
    x = net.conv("input", 64, 3, 2, pad=0)
    for widths in [(16, 16), (32, 32), (48, 48, 64, 64)]:
        x = net.pool(x, 3, 2)
        for width in widths:
            y = net.conv(x, width)
            x = net.join([net.conv(y, 4 * width), net.conv(y, 4 * width, 3)])
    return net.model(net.node("Flatten", net.node("GlobalAveragePool", net.conv(x, 1000))))


def densenet121(side: Extent = 224) -> ModelProto:
    net = Blocks(1, 3, side, side)

    def prepared(x: str) -> str:
        return net.act(net.known(net.batch_norm(x, net.widths[x]), net.widths[x]), "Relu")

    x = net.pool(net.conv("input", 64, 7, 2), 3, 2, 1)
    for depth in [6, 12, 24, 16]:
        parts = [x]
        for _ in range(depth):
            parts.append(net.conv(net.conv(prepared(net.join(parts)), 128), 32, 3, act=""))
        x = prepared(net.join(parts))
        if depth != 16:
            x = net.pool(net.conv(x, net.widths[x] // 2, act=""), 2, 2, op="AveragePool")
    return classes(net, x)


def googlenet(side: Extent = 224) -> ModelProto:
    net = Blocks(1, 3, side, side)
    x = net.conv(net.conv(net.pool(net.conv("input", 64, 7, 2), 3, 2, 1), 64), 192, 3)
    levels = [
        [(64, 96, 128, 16, 32, 32), (128, 128, 192, 32, 96, 64)],
        [
            (192, 96, 208, 16, 48, 64),
            (160, 112, 224, 24, 64, 64),
            (128, 128, 256, 24, 64, 64),
            (112, 144, 288, 32, 64, 64),
            (256, 160, 320, 32, 128, 128),
        ],
        [(256, 160, 320, 32, 128, 128), (384, 192, 384, 48, 128, 128)],
    ]
    for level in levels:
        x = net.pool(x, 3, 2, 1)
        for one, before_three, three, before_five, five, pooled in level:
            threes = net.conv(net.conv(x, before_three), three, 3)
            fives = net.conv(net.conv(x, before_five), five, 5)
            x = net.join([net.conv(x, one), threes, fives, net.conv(net.pool(x, 3, 1, 1), pooled)])
    return classes(net, x)


def efficientnet_b0(batch: Extent = 1, side: Extent = 224) -> ModelProto:
    net = Blocks(batch, 3, side, side)
    x = net.conv("input", 32, 3, 2, act="Silu")
    levels = [(16, 3, 1, 1), (24, 3, 2, 2), (40, 5, 2, 2), (80, 3, 2, 3), (112, 5, 1, 3)]
    for out, size, first_stride, depth in [*levels, (192, 5, 2, 4), (320, 3, 1, 1)]:
        for stride in [first_stride] + [1] * (depth - 1):
            width = net.widths[x]
            y = x if out == 16 else net.conv(x, 6 * width, act="Silu")
            y = net.excite(net.depthwise(y, size, stride, "Silu"), width // 4, "Silu")
            y = net.conv(y, out, act="")
            x = net.like("Add", y, x) if stride == 1 and width == out else y
    return classes(net, net.conv(x, 1280, act="Silu"))


def mobilenet_v3_features(net: Blocks, dilates: bool) -> str:
    """If it `dilates`, the last level keeps its size."""
    x = net.conv("input", 16, 3, 2, act="HardSwish")
    early = [(3, 16, 16, 1), (3, 64, 24, 2), (3, 72, 24, 1), (5, 72, 40, 2), *[(5, 120, 40, 1)] * 2]
    late = [(3, 240, 80, 2), (3, 200, 80, 1), *[(3, 184, 80, 1)] * 2, (3, 480, 112, 1)]
    late += [(3, 672, 112, 1), (5, 672, 160, 2), *[(5, 960, 160, 1)] * 2]
    for size, wide, out, stride in early + late:
        act, dilation = "Relu" if out <= 40 else "HardSwish", 2 if dilates and out == 160 else 1
        y = net.conv(x, wide, act=act) if wide != net.widths[x] else x
        y = net.depthwise(y, size, 1 if dilation > 1 else stride, act, dilation)
        if out in (40, 112, 160):
            y = net.excite(y, (wide // 4 + 7) // 8 * 8, gate="HardSigmoid")
        y = net.conv(y, out, act="")
        x = net.like("Add", y, x) if stride == 1 and net.widths[x] == out else y
    return net.conv(x, 960, act="HardSwish")


def mobilenet_v3(batch: Extent = 1, side: Extent = 224) -> ModelProto:
    net = Blocks(batch, 3, side, side)
    return classes(net, mobilenet_v3_features(net, False))


def convnext_tiny(side: Extent = 224) -> ModelProto:
    net = Blocks(1, 3, side, side)

    def normalized(x: str) -> str:
        y = net.normalize(net.turn(x, 0, 2, 3, 1), net.widths[x])
        return net.known(net.turn(y, 0, 3, 1, 2), net.widths[x])

    x = normalized(net.conv("input", 96, 4, 4, pad=0, act=""))
    for width, depth in [(96, 3), (192, 3), (384, 9), (768, 3)]:
        if width > 96:
            x = net.conv(normalized(x), width, 2, 2, pad=0, act="")
        for _ in range(depth):
            y = net.normalize(net.turn(net.depthwise(x, 7), 0, 2, 3, 1), width)
            y = net.turn(net.feed_forward(y, width), 0, 3, 1, 2)
            x = net.like("Add", x, net.node("Mul", net.weight(width, 1, 1, scale=0.3), y))
    return classes(net, x)


def swin_tiny() -> ModelProto:
    net = Blocks(1, 3, 224, 224)

    def rolled(x: str, by: int) -> str:
        for axis in (1, 2):
            cuts = ((by, 1 << 30), (0, by))
            parts = (net.node("Slice", x, *map(net.integers, (*cut, axis))) for cut in cuts)
            x = net.node("Concat", *parts, axis=axis)
        return x

    def in_windows(x: str, cells: int, width: int, shifts: bool) -> str:
        x = net.reshape(rolled(x, 3) if shifts else x, cells, 7, cells, 7, width)
        x = net.reshape(net.turn(x, 0, 2, 1, 3, 4), -1, 49, width)
        bias = net.weight(cells * cells if shifts else 1, width // 32, 49, 49)
        x = net.reshape(net.attention(x, width, width // 32, bias), cells, cells, 7, 7, width)
        x = net.reshape(net.turn(x, 0, 2, 1, 3, 4), 1, 7 * cells, 7 * cells, width)
        return rolled(x, 7 * cells - 3) if shifts else x

    x = net.normalize(net.turn(net.conv("input", 96, 4, 4, pad=0, act=""), 0, 2, 3, 1), 96)
    for level, depth in enumerate([2, 2, 6, 2]):
        width, cells = 96 << level, 8 >> level
        if level > 0:
            ends, axes, steps = (
                net.integers(1 << 30, 1 << 30),
                net.integers(1, 2),
                net.integers(2, 2),
            )
            corners = (net.integers(row, column) for column, row in np.ndindex(2, 2))
            parts = [net.node("Slice", x, corner, ends, axes, steps) for corner in corners]
            x = net.normalize(net.node("Concat", *parts, axis=3), 2 * width)
            x = net.dense(x, 2 * width, width)
        for block in range(depth):
            y = in_windows(net.normalize(x, width), cells, width, block % 2 == 1 and cells > 1)
            x = net.node("Add", x, y)
            x = net.node("Add", x, net.feed_forward(net.normalize(x, width), width))
    return net.classify(net.turn(net.normalize(x, 768), 0, 3, 1, 2), 768)


def mlp_mixer_s32() -> ModelProto:
    net = Blocks(1, 3, 224, 224)
    x = net.turn(net.reshape(net.conv("input", 512, 32, 32, pad=0, act=""), 1, 512, 49), 0, 2, 1)
    for _ in range(8):
        y = net.known(net.dense(net.turn(net.normalize(x, 512), 0, 2, 1), 49, 256), 256)
        x = net.node("Add", x, net.turn(net.dense(net.act(y, "Gelu"), 256, 49), 0, 2, 1))
        x = net.node("Add", x, net.feed_forward(net.normalize(x, 512), 512))
    pooled = net.node("ReduceMean", net.normalize(x, 512), axes=[1], keepdims=0)
    return net.model(net.dense(pooled, 512, 1000))


def resnet_3d_18(frames: int = 8, side: int = 56) -> ModelProto:
    net = Blocks(1, 3, frames, side, side)
    window = {"kernel_shape": [3, 7, 7], "strides": [1, 2, 2], "pads": [1, 3, 3] * 2}
    x = net.node("Conv", "input", net.weight(64, 3, 3, 7, 7, scale=0.07), **window)
    x = net.act(net.known(x, 64), "Relu")
    for level in range(4):
        for stride in (2 if level else 1, 1):
            y = net.conv(net.conv(x, 64 << level, 3, stride), 64 << level, 3, act="")
            x = residual(net, x, y, stride)
    return classes(net, x)
