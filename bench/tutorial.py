"""Times each schedule of docs/tutorial.md, alternating with a loop at the FMA peak."""

import re
import tempfile
from pathlib import Path

import numpy as np

from bench.harness import BUILD, print_shares_of_peak
from bench.library import Library

PAGE = BUILD.parent / "docs" / "tutorial.md"


def save_files(folder: Path) -> list[Path]:
    """Writes the page's files, and returns the schedules among them."""
    files = []
    for text, name in re.findall(r"^```\n(# (\S+)\n.*?)^```", PAGE.read_text(), re.M | re.S):
        files.append(folder / name)
        files[-1].write_text(text)
    return [file for file in files if file.suffix == ".schedule"]


def main() -> None:
    import tunefarm  # The bundle reads the page without it.

    random = np.random.default_rng(1)
    a, b = random.random((384, 512), np.float32), random.random((512, 768), np.float32)
    outputs, rivals = [np.empty((384, 768), np.float32)], {}
    with tempfile.TemporaryDirectory() as name:
        task, state = Path(name) / "product.task", Path(name) / "state"
        for schedule in save_files(Path(name)):
            if "{" in schedule.read_text():
                job = tunefarm.tune(task, trials=37, hand_schedule=schedule, threads=1, state=state)
                print(
                    f"the default: {job.tasks[0].default_ms} ms; by hand: {job.tasks[0].hand_ms} ms"
                )
            library = schedule.with_suffix(".so")
            compiled = tunefarm.compile(
                task, library, hand_schedule=schedule, constants={"b": b}, threads=1, state=state
            )
            rivals[f"{schedule.stem} ({compiled.tasks[0].source})"] = Library(library).bind(
                [a], outputs
            )
    print_shares_of_peak(rivals, compiled.tasks[0].flops, compiled.target, rounds=20)


if __name__ == "__main__":
    main()
