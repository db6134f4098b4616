"""One of MetaSchedule's tasks as a kernel of the farm's, whose configurations are object files."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tunefarm.errors import Error, InputError
from tunefarm.farm import Farm
from tunefarm.kernel import Array, Kernel, as_array
from tunefarm.tvm.artifact import Artifact, Signature

ENTRY = Path(__file__).with_name("entry.c").read_text()

TOLERANCES = {"float16": 1e-2, "float32": 5e-5, "float64": 1e-10}
"""Of an element's size, and again of the usual size of its array's. Sums may go in any order."""

Outputs = list[Array | None]
"""Each argument that a run changed."""


def seeded(signature: Signature, even: frozenset[int]) -> list[Array]:
    """Floats are positive, so that roots and logarithms have values, and what may be an index is 0
    or 1. The arrays that are `even` have one value throughout, and so any layout."""
    random, arrays = np.random.default_rng(0), []
    for place, (name, size) in enumerate(signature):
        if name not in np.sctypeDict:
            raise InputError(f"tunefarm's runner does not take tensors of {name}")
        dtype = np.dtype(name)
        top = 8 if dtype.kind != "b" and dtype.itemsize < 4 else 2
        values = (
            random.uniform(0.1, 1, size) if dtype.kind == "f" else random.integers(top, size=size)
        )
        arrays.append((np.ones(size) if place in even else values).astype(dtype))
    return arrays


def tolerances_for(answer: Array) -> dict[str, float]:
    share = TOLERANCES.get(answer.dtype.name, 0)
    sizes = np.abs(answer[np.isfinite(answer)], dtype=np.float64)
    return {"relative": share, "absolute": share * float(sizes.mean()) if sizes.size else 0}


def agree(found: Outputs | None, answers: Outputs | None) -> bool:
    def is_close(ours: Array | None, answer: Array) -> bool:
        relative, absolute = tolerances_for(answer).values()
        return ours is not None and np.allclose(ours, answer, relative, absolute, equal_nan=True)

    if found is None or answers is None:
        return False
    pairs = [(a, b) for a, b in zip(found, answers, strict=True) if b is not None]
    return bool(pairs) and all(is_close(*pair) for pair in pairs)


class Workload:
    """Seeded arguments, on which artifacts are run and tuned."""

    def __init__(
        self, farm: Farm, options: Mapping[str, Any], signature: Signature, even: frozenset[int]
    ) -> None:
        self.farm, self.options = farm, options
        self.size = "x".join(str(size) for _, size in signature)
        self.arguments = seeded(signature, even)
        self.known: dict[Artifact, Outputs | None] = {}

    def outputs(self, artifacts: Sequence[Artifact]) -> list[Outputs | None]:
        """None for one that fails."""
        kernel, configurations = self.kernel_for(artifacts, [None] * len(self.arguments))
        return [
            None
            if failure
            else [
                None if output is None else as_array(output, given)
                for output, given in zip(outputs, self.arguments, strict=True)
            ]
            for failure, outputs in kernel.run(configurations)
        ]

    def answers(self, reference: Artifact) -> Outputs | None:
        """Its outputs, which are kept."""
        if self.known.get(reference) is None:
            (self.known[reference],) = self.outputs([reference])
        return self.known[reference]

    def tune(self, artifacts: Sequence[Artifact], answers: Outputs) -> list[dict[str, Any]]:
        """Each one's result, as Kernel Tuner has them."""
        kernel, configurations = self.kernel_for(artifacts, answers)
        tuned = kernel.tune(False, dict.fromkeys(configurations))
        results = {result["object"]: result for result in tuned["cache"].values()}
        if not results:
            raise Error(f"the farm could not time TVM's candidates: {tuned['note']}")
        untried = {"outcome": "not tried", "reason": tuned["note"]}
        return [results.get(name, untried) for name, _ in configurations]

    def kernel_for(
        self, artifacts: Sequence[Artifact], answers: Outputs
    ) -> tuple[Kernel, list[tuple[str, str]]]:
        kernel = Kernel(self.farm, self.options)
        checks = [
            {} if answer is None else {"answer": kernel.data(answer), **tolerances_for(answer)}
            for answer in answers
        ]
        kernel.describe(
            name="tvm_main",
            size=self.size,
            language="C",
            sources=[ENTRY],
            options=["-fopenmp"],
            parameters=[("object", "[]"), ("tensors", "[]")],
            object="object",
            defines=[("TENSORS", "tensors")],
            arguments=[
                kernel.argument(given, **check)
                for given, check in zip(self.arguments, checks, strict=True)
            ],
            iterations=3,
        )
        return kernel, [
            (kernel.data(np.frombuffer(one.code, np.uint8)), one.tensors_in_c())
            for one in artifacts
        ]
