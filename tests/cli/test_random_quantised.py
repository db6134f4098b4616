"""Random stacks, as ONNX Runtime quantises them, match it. `./dev fuzz` tries others."""

import os
import random

import pytest
from onnxruntime.quantization import QuantFormat, QuantType

from bench import quantisers
from bench.architectures.blocks import Blocks
from tests.quantised import check_model

FIRST = int(os.environ.get("TUNEFARM_TEST_SEED", "0"))
SEEDS = range(FIRST, FIRST + int(os.environ.get("TUNEFARM_TEST_CASES", "120")) // 6)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_stack_of_quantised_convolutions(workspace, seed):
    dice = random.Random(seed)
    net = Blocks(dice.choice([1, 2]), dice.choice([1, 3, 8, 20]), *dice.choice([[30], [9, 11]]))
    x = "input"
    for _ in range(dice.randint(1, 3)):
        width, size = net.widths[x], dice.choice([1, 3, 5])
        x = dice.choice(
            [
                lambda x=x, size=size: net.conv(
                    x, dice.choice([5, 16, 40]), size, dice.randint(1, 2)
                ),
                lambda x=x, size=size, width=width: net.conv(x, width, size, group=width),
                lambda x=x: net.join([x, net.conv(x, 12, 3, dilation=2)]),
                lambda x=x: net.conv(net.pool(x, 3, 2, 1), 24),
                lambda x=x: net.deconv(x, 16, 3, 2, "Relu"),
            ]
        )()
    data = dice.choice([QuantType.QUInt8, QuantType.QInt8])
    options = {
        "activation_type": data,
        "weight_type": dice.choice([data, QuantType.QInt8]),
        "per_channel": dice.random() < 0.5,
        "quant_format": dice.choice(list(QuantFormat)),
    }
    # Without VNNI, ONNX Runtime's sums of two products saturate if signed weights have all 8 bits.
    options["reduce_range"] = options["quant_format"] == QuantFormat.QOperator
    drift, _ = check_model(workspace, net.model(x), quantisers.static, **options)
    assert drift < 0.5
