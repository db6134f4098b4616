"""An int16 convolution is mapped onto its author's own 16 x 16 x 16 GEMM routine, tails included.

Usage: ./dev example integer_gemm
"""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import tunefarm
from bench.library import Array
from examples.own_routine import HERE, check, with_mistake

TASK = HERE / "int16_conv.task"
SCHEDULE = HERE / "int16_conv_on_gemm16.schedule"
TENSORIZE = "tensorize co.inner with gemm16 pad"


def operands() -> tuple[Array, Array]:
    random = np.random.default_rng(1)
    x = random.integers(-(2**15), 2**15, (1, 64, 112, 112), np.int16)
    return x, random.integers(-(2**15), 2**15, (64, 64, 3, 3), np.int16)


def convolve(x: Array, w: Array) -> Array:
    """Exact, since float64 holds every sum. They then wrap, as int32 does."""
    windows = np.lib.stride_tricks.sliding_window_view(x.astype(float), (3, 3), axis=(2, 3))
    sums: Array = np.einsum("ncyzuv,ocuv->noyz", windows, w.astype(float), optimize=True)
    return sums.astype(np.int64).astype(np.int32)


def main() -> None:
    x, w = operands()
    truth = convolve(x, w)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        common: dict[str, Any] = {
            "constants": {"w": w},
            "intrinsics": [HERE / "gemm16.intrinsic"],
            "state": folder / "state",
        }
        tunefarm.compile(TASK, folder / "hand.so", hand_schedule=SCHEDULE, **common)
        check("by hand", folder / "hand.so", "gemm16", {"x": x}, truth)

        tunefarm.tune(TASK, folder / "found.so", trials=6, require_intrinsic="gemm16", **common)
        check("by search", folder / "found.so", "gemm16", {"x": x}, truth)

        for wrong in ("tensorize ci.outer with gemm16 pad", "tensorize co.inner with gemm"):
            try:
                schedule = with_mistake(SCHEDULE, folder, TENSORIZE, wrong)
                tunefarm.compile(TASK, folder / "no.so", hand_schedule=schedule, **common)
            except tunefarm.InputError as error:
                print(f"\nWith '{wrong}':\n\n{error}")


if __name__ == "__main__":
    main()
