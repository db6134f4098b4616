"""Single layers, each a model of its own, so its input and output have their channels first."""

from collections.abc import Callable

from onnx import ModelProto

from bench.architectures.blocks import Blocks

Layer = Callable[[Blocks, str], str]


def alone(shape: tuple[int, ...], layer: Layer) -> Callable[[], ModelProto]:
    def model() -> ModelProto:
        net = Blocks(*shape)
        return net.model(layer(net, "input"))

    return model


LAYERS = {
    "3x3_large": alone((1, 64, 250, 250), lambda net, x: net.conv(x, 64, 3)),
    "3x3_small": alone((1, 512, 7, 7), lambda net, x: net.conv(x, 512, 3)),
    "3x3_narrow": alone((1, 16, 256, 256), lambda net, x: net.conv(x, 16, 3)),
    "3x3_stride_2": alone((1, 128, 56, 56), lambda net, x: net.conv(x, 128, 3, 2)),
    "3x3_batch_8": alone((8, 256, 14, 14), lambda net, x: net.conv(x, 256, 3)),
    "3x3_to_rgb": alone((1, 64, 128, 128), lambda net, x: net.conv(x, 3, 3)),
    "7x7_from_rgb": alone((1, 3, 224, 224), lambda net, x: net.conv(x, 64, 7, 2)),
    "1x1": alone((1, 256, 56, 56), lambda net, x: net.conv(x, 64)),
    "1x1_to_one": alone((1, 32, 256, 256), lambda net, x: net.conv(x, 1)),
    "dilated": alone((1, 960, 32, 32), lambda net, x: net.conv(x, 256, 3, dilation=24)),
    "groups_of_4": alone((1, 128, 56, 56), lambda net, x: net.conv(x, 128, 3, group=32)),
    "groups_of_24": alone((1, 192, 28, 28), lambda net, x: net.conv(x, 192, 3, group=8)),
    "depthwise_3x3": alone((1, 144, 56, 56), lambda net, x: net.depthwise(x, 3)),
    "depthwise_7x7": alone((1, 384, 14, 14), lambda net, x: net.depthwise(x, 7)),
    "depthwise_stride_2": alone((1, 96, 112, 112), lambda net, x: net.depthwise(x, 3, 2)),
    "transposed_2x2": alone((1, 64, 128, 128), lambda net, x: net.deconv(x, 32, 2, 2)),
    "transposed_3x3": alone((1, 128, 56, 56), lambda net, x: net.deconv(x, 64, 3, 2)),
    "transposed_4x4": alone((1, 256, 16, 16), lambda net, x: net.deconv(x, 128, 4, 2)),
    "1d": alone((1, 256, 2000), lambda net, x: net.conv(x, 256, 5)),
    "3d": alone((1, 32, 16, 32, 32), lambda net, x: net.conv(x, 32, 3)),
    "max_pool": alone((1, 64, 112, 112), lambda net, x: net.pool(x, 3, 2, 1)),
    "bilinear": alone((1, 64, 64, 64), lambda net, x: net.enlarge(x, 4, "linear")),
    "softmax_of_channels": alone((1, 21, 256, 256), lambda net, x: net.node("Softmax", x, axis=1)),
}
