"""Times the int16 convolution of examples/ against the same one in float32, both tuned."""

import argparse
import re
import statistics
import tempfile
from pathlib import Path

import numpy as np

import tunefarm
from bench.harness import alternate, ratio_text
from bench.library import Array, Library
from examples.integer_gemm import TASK, convolve, operands

# The same convolution with its channels last, as tunefarm lays out a model's images.
CHANNELS_LAST = {
    "[1, 64, 112, 112]": "[1, 112, 112, 64]",
    "co < 64, y < 110, z < 110": "y < 110, z < 110, co < 64",
    "ci, y + ky, z + kz": "y + ky, z + kz, ci",
}


def task_text(kind: str, *, channels_last: bool) -> str:
    text = TASK.read_text()
    for first, last in CHANNELS_LAST.items() if channels_last else ():
        text = text.replace(first, last)
    return text if kind == "int16" else re.sub(r"int(16|32)", kind, text)


def compare(folder: Path, budget: str, threads: int, *, channels_last: bool) -> None:
    def laid_out(image: Array) -> Array:
        return np.ascontiguousarray(image.transpose(0, 2, 3, 1)) if channels_last else image

    x, w = (operand >> 9 for operand in operands())  # Small enough for float32 to be exact too.
    rivals, alive = {}, []
    for kind in ("float32", "int16"):
        task, path = folder / f"{kind}.task", folder / f"{kind}{channels_last}.so"
        task.write_text(task_text(kind, channels_last=channels_last))
        constants = {"w": w.astype(kind)}
        job = tunefarm.tune(
            task,
            path,
            budget=budget,
            constants=constants,
            threads=threads,
            state=folder / "state",
            progress=False,
        )
        library, inputs = Library(path), [laid_out(x).astype(kind)]
        outputs = library.run(inputs)
        np.testing.assert_array_equal(outputs[0], laid_out(convolve(x, w)))
        rivals[kind] = library.bind(inputs, outputs)
        alive.append((inputs, outputs))
    times = alternate(rivals, 40)
    print(
        f"channels {'last' if channels_last else 'first'}, {job.target}, {threads} thread(s):",
        *(f"{kind} {statistics.median(ms):.2f} ms," for kind, ms in times.items()),
        f"int16 is {ratio_text(times['float32'], times['int16'])} times as fast",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--budget", default="20s")
    parser.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        for channels_last in (False, True):
            compare(Path(name), arguments.budget, arguments.threads, channels_last=channels_last)


if __name__ == "__main__":
    main()
