"""Random stacks of every kind of convolution match ONNX Runtime. `./dev fuzz` tries others."""

import os
import random

import pytest

from bench.architectures.blocks import Blocks
from bench.architectures.images import pixel_shuffle
from bench.harness import Peer, error_of
from bench.library import Library

FIRST = int(os.environ.get("TUNEFARM_TEST_SEED", "0"))
SEEDS = range(FIRST, FIRST + int(os.environ.get("TUNEFARM_TEST_CASES", "120")) // 2)
WIDTHS = [1, 2, 3, 8, 9, 12, 16, 20, 24, 32, 48]


def add_layer(net, x, dice):
    width = net.widths[x]
    groups = dice.choice([n for n in range(1, width + 1) if width % n == 0])
    size, stride = dice.choice([1, 2, 3, 3, 3, 4, 5]), dice.choice([1, 1, 2])
    filters, half = dice.choice(WIDTHS), (width + 1) // 2
    layers = [
        lambda: net.conv(x, filters, size, stride),
        lambda: net.conv(x, filters, 3, dilation=dice.choice([1, 2, 7])),
        lambda: net.conv(x, groups * dice.choice([1, 2, 3, 4, 8, 12]), size, stride, group=groups),
        lambda: net.deconv(x, filters, size + 1, dice.choice([2, 2 - (size + 1) % 2]), "Tanh"),
        lambda: net.join([net.part(x, 0, half), net.conv(x, filters, 3)]),
        lambda: net.enlarge(net.pool(x, 3, 2, 1), 2, "nearest"),
        lambda: pixel_shuffle(net, net.conv(x, 4 * filters), 2) if net.rank == 2 else x,
    ]
    return dice.choice(layers)()


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_stack_of_convolutions(workspace, seed):
    dice = random.Random(seed)
    rank = dice.choice([1, 2, 2, 2, 3])
    sides = [dice.choice([1, 2, 5, 8, 13][: 7 - rank]) for _ in range(rank)]
    is_open = seed % 4 == 0
    batch = dice.choice([1, 2, "n"])
    net = Blocks(batch, dice.choice(WIDTHS), *sides[1:], "w" if is_open else sides[0])
    x = "input"
    for _ in range(dice.randint(2, 5 - rank // 2)):
        x = add_layer(net, x, dice)
    path = workspace.save(net.model(net.node("Neg", x)))
    flags = ["--dim=w=2..19"] if is_open else []
    tasks = workspace.json("compile", path, "-o", "model.so", "--threads=2", *flags)["tasks"]
    assert not any("failed its check" in task["note"] for task in tasks)
    library, peer = Library(workspace.folder / "model.so"), Peer(path, optimized=False)
    for side in [2, 11, 19] if is_open else [0]:
        peer.resize({"n": 3, "w": side})
        assert error_of(library.run(peer.inputs), peer.run()) < 2e-5
