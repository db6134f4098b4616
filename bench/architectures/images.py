"""Networks that make images, masks or boxes."""

from onnx import ModelProto

from bench.architectures.blocks import Blocks, Extent
from bench.architectures.classifiers import mobilenet_v3_features


def unet(*sides: Extent, widths: tuple[int, ...] = (16, 32, 64)) -> ModelProto:
    """With open sides it interpolates, since a transposed convolution gives only even ones."""
    net = Blocks(1, 3 if len(sides) == 2 else 1, *sides)

    def enlarged(x: str, like: str) -> str:
        if all(isinstance(side, int) for side in sides):
            return net.deconv(x, net.widths[like], 2, 2, "")
        plane = net.node("Slice", net.node("Shape", like), net.integers(2), net.integers(5))
        sizes = net.node("Concat", net.integers(1, net.widths[x]), plane, axis=0)
        return net.like("Resize", x, "", "", sizes, mode="linear")

    x, skips = "input", []
    for width in widths[:-1]:
        skips.append(net.conv(net.conv(x, width, 3), width, 3))
        x = net.pool(skips[-1], 2, 2)
    x = net.conv(net.conv(x, widths[-1], 3), widths[-1], 3)
    for skip in reversed(skips):
        width = net.widths[skip]
        x = net.conv(net.conv(net.join([skip, enlarged(x, skip)]), width, 3), width, 3)
    return net.model(net.conv(x, 2, act=""))


def deeplab_v3(side: int = 512) -> ModelProto:
    net = Blocks(1, 3, side, side)
    x = mobilenet_v3_features(net, True)
    parts = [net.conv(x, 256), *(net.conv(x, 256, 3, dilation=rate) for rate in (12, 24, 36))]
    whole = net.enlarge(net.conv(net.like("GlobalAveragePool", x), 256), side // 16, "linear")
    x = net.conv(net.conv(net.join([*parts, whole]), 256), 256, 3)
    return net.model(net.enlarge(net.conv(x, 21, act=""), 16, "linear"))


def yolo_v8n(side: int = 640) -> ModelProto:
    net = Blocks(1, 3, side, side)

    def conv(x: str, filters: int, size: int = 1, stride: int = 1) -> str:
        return net.conv(x, filters, size, stride, act="Silu")

    def stage(x: str, width: int, depth: int = 1, adds: bool = False) -> str:
        x = conv(x, width)
        parts = [net.part(x, 0, width // 2), net.part(x, width // 2, width)]
        for _ in range(depth):
            y = conv(conv(parts[-1], width // 2, 3), width // 2, 3)
            parts.append(net.like("Add", parts[-1], y) if adds else y)
        return conv(net.join(parts), width)

    def head(x: str) -> str:
        ends = [net.conv(conv(conv(x, n, 3), n, 3), n, act="") for n in (64, 80)]
        return net.reshape(net.join(ends), 1, 144, -1)

    x = stage(conv(conv("input", 16, 3, 2), 32, 3, 2), 32, 1, True)
    fine = stage(conv(x, 64, 3, 2), 64, 2, True)
    middle = stage(conv(fine, 128, 3, 2), 128, 2, True)
    pools = [conv(stage(conv(middle, 256, 3, 2), 256, 1, True), 128)]
    for _ in range(3):
        pools.append(net.pool(pools[-1], 5, 1, 2))
    coarse = conv(net.join(pools), 256)
    middle = stage(net.join([net.enlarge(coarse, 2), middle]), 128)
    fine = stage(net.join([net.enlarge(middle, 2), fine]), 64)
    middle = stage(net.join([conv(fine, 64, 3, 2), middle]), 128)
    coarse = stage(net.join([conv(middle, 128, 3, 2), coarse]), 256)
    found = net.node("Concat", *map(head, (fine, middle, coarse)), axis=2)
    bins = net.turn(net.reshape(net.part(found, 0, 64), 1, 4, 16, -1), 0, 2, 1, 3)
    edges = net.conv(net.known(net.node("Softmax", bins, axis=1), 16), 1, act="")
    scores = net.node("Sigmoid", net.part(found, 64, 144))
    return net.model(net.node("Concat", net.reshape(edges, 1, 4, -1), scores, axis=1))


def pixel_shuffle(net: Blocks, x: str, factor: int) -> str:
    y = net.node("DepthToSpace", x, blocksize=factor, mode="CRD")
    return net.known(y, net.widths[x] // factor**2)


def espcn(side: Extent = 224) -> ModelProto:
    net = Blocks(1, 1, side, side)
    x = net.conv(net.conv(net.conv("input", 64, 5), 64, 3), 32, 3)
    return net.model(pixel_shuffle(net, net.conv(x, 9, 3, act=""), 3))


def edsr(side: Extent = 64) -> ModelProto:
    net = Blocks(1, 3, side, side)
    first = x = net.conv("input", 64, 3, act="")
    for _ in range(16):
        x = net.like("Add", x, net.conv(net.conv(x, 64, 3), 64, 3, act=""))
    x = net.like("Add", first, net.conv(x, 64, 3, act=""))
    return net.model(net.conv(pixel_shuffle(net, net.conv(x, 256, 3, act=""), 2), 3, 3, act=""))


def dcgan(batch: Extent = 8) -> ModelProto:
    net = Blocks(batch, 100, 1, 1)
    x = net.node("ConvTranspose", "input", net.weight(100, 512, 4, 4, scale=0.1))
    x = net.act(net.known(x, 512), "Relu")
    for width in (256, 128, 64):
        x = net.deconv(x, width, 4, 2)
    return net.model(net.deconv(x, 3, 4, 2, "Tanh"))


def style_transfer(side: Extent = 224) -> ModelProto:
    net = Blocks(1, 3, side, side)

    def conv(x: str, filters: int, size: int, stride: int = 1) -> str:
        pads = net.integers(*[0, 0, size // 2, size // 2] * 2)
        x = net.like("Pad", x, pads, mode="reflect")
        return net.conv(x, filters, size, stride, pad=0, act="")

    def normalized(x: str, act: str = "Relu") -> str:
        scale, shift = (net.weight(net.widths[x]) for _ in range(2))
        return net.act(net.like("InstanceNormalization", x, scale, shift), act)

    x = normalized(conv("input", 32, 9))
    x = normalized(conv(normalized(conv(x, 64, 3, 2)), 128, 3, 2))
    for _ in range(5):
        x = net.like("Add", x, normalized(conv(normalized(conv(x, 128, 3)), 128, 3), ""))
    for width in (64, 32):
        x = normalized(conv(net.enlarge(x, 2), width, 3))
    return net.model(conv(x, 3, 9))
