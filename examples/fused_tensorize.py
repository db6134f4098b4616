"""A 128 x 128 ReLU is fused, split by 64, and mapped onto its author's own 64-wide routine.

Usage: ./dev example fused_tensorize
"""

import tempfile
from pathlib import Path

import numpy as np

import tunefarm
from examples.own_routine import HERE, check, with_mistake

TASK = HERE / "fused_relu.task"


def main() -> None:
    x = np.random.default_rng(1).standard_normal((128, 128), np.float32)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        state = folder / "state"
        tunefarm.compile(TASK, folder / "hand.so", state=state)
        check("by hand", folder / "hand.so", "relu64", {"x": x}, np.maximum(x, 0))

        tunefarm.tune(
            TASK,
            folder / "found.so",
            trials=8,
            require_intrinsic="relu64",
            ignore_schedule=True,
            state=state,
        )
        check("by search", folder / "found.so", "relu64", {"x": x}, np.maximum(x, 0))

        fuse = "fuse relu_scratch.i relu_scratch.j as element"
        by_columns = (
            "reorder relu_scratch.j relu_scratch.i\nfuse relu_scratch.j relu_scratch.i as element"
        )
        try:
            tunefarm.compile(
                with_mistake(TASK, folder, fuse, by_columns), folder / "no.so", state=state
            )
        except tunefarm.InputError as error:
            print(f"\nWith the loops fused the other way round:\n\n{error}")


if __name__ == "__main__":
    main()
