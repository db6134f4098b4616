"""Networks for speech, text and tables."""

import itertools

import numpy as np
from onnx import ModelProto

from bench.architectures.blocks import Blocks, Extent


def whisper_tiny_encoder(frames: int = 1000) -> ModelProto:
    net = Blocks(1, 80, frames)
    x = net.conv(net.conv("input", 384, 3, act="Gelu"), 384, 3, 2, act="Gelu")
    x = net.node("Add", net.turn(x, 0, 2, 1), net.weight(frames // 2, 384))
    return net.model(net.transformer(x, 384, 6, 4))


def wav2vec2(samples: Extent = 16000, layers: int = 2) -> ModelProto:
    """Its convolutions, and the first of its transformer's layers."""
    net = Blocks(1, 1, samples)
    x = net.conv("input", 512, 10, 5, pad=0, act="")
    x = net.act(net.like("InstanceNormalization", x, net.weight(512), net.weight(512)), "Gelu")
    for size in (3, 3, 3, 3, 2, 2):
        x = net.conv(x, 512, size, 2, pad=0, act="Gelu")
    x = net.dense(net.normalize(net.turn(x, 0, 2, 1), 512), 512, 768)
    y = net.conv(net.known(net.turn(x, 0, 2, 1), 768), 768, 128, group=16, act="")
    y = net.act(net.like("Slice", y, *map(net.integers, (0, -1, 2))), "Gelu")
    return net.model(net.transformer(net.node("Add", x, net.turn(y, 0, 2, 1)), 768, 12, layers))


def quartznet_5x5(frames: Extent = 512) -> ModelProto:
    net = Blocks(1, 64, frames)
    x = net.conv(net.depthwise("input", 33, 2), 256)
    for width, size in [(256, 33), (256, 39), (512, 51), (512, 63), (512, 75)]:
        y = x
        for step in range(5):
            y = net.conv(net.depthwise(y, size), width, act="Relu" if step < 4 else "")
        x = net.act(net.like("Add", y, net.conv(x, width, act="")), "Relu")
    x = net.conv(net.conv(net.depthwise(x, 87, dilation=2), 512), 1024)
    return net.model(net.conv(x, 29, act=""))


def hifi_gan_v2(frames: Extent = 64) -> ModelProto:
    net = Blocks(1, 80, frames)

    def refined(x: str, size: int) -> str:
        width = net.widths[x]
        for dilation in (1, 3, 5):
            y = net.conv(net.act(x, "LeakyRelu"), width, size, dilation=dilation, act="LeakyRelu")
            x = net.like("Add", x, net.conv(y, width, size, act=""))
        return x

    x = net.conv("input", 128, 7, act="")
    for stride in (8, 8, 2, 2):
        x = net.deconv(net.act(x, "LeakyRelu"), net.widths[x] // 2, 2 * stride, stride, "")
        total = net.like("Add", net.like("Add", refined(x, 3), refined(x, 7)), refined(x, 11))
        x = net.like("Div", total, net.constant(3))
    return net.model(net.conv(net.act(x, "LeakyRelu"), 1, 7, act="Tanh"))


def distil_gpt2(tokens: int = 64) -> ModelProto:
    """Its layers, from embeddings to hidden states."""
    net = Blocks(1, tokens, 768)
    future = np.triu(np.full((tokens, tokens), np.finfo(np.float32).min), 1)
    return net.model(net.transformer("input", 768, 12, 6, net.constant(future)))


def perceptron(batch: Extent, *widths: int) -> ModelProto:
    net = Blocks(batch, widths[0])
    x = "input"
    for depth, width in itertools.pairwise(widths):
        x = x if x == "input" else net.node("Relu", x)
        matrix = net.weight(width, depth, scale=(2 / depth) ** 0.5)
        x = net.node("Gemm", x, matrix, net.weight(width, scale=0.1), transB=1)
    return net.model(x)
