"""The memory that a model takes to run, in a process of its own."""

import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import psutil

import tunefarm


def resident_mib(model: Path, threads: int, inputs: Path) -> float:
    """For a library, or an ONNX file in ONNX Runtime. `inputs` is a folder from `save_inputs`."""
    command = [sys.executable, "-m", "bench.resident", str(model), str(threads), str(inputs)]
    return float(subprocess.check_output(command, cwd=Path(__file__).parent.parent))


def main() -> None:
    model, threads, inputs = Path(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3])
    before = psutil.Process().memory_info().rss
    session: Any
    if model.suffix == ".so":
        session = tunefarm.load(model, threads=threads)
    else:
        from bench.harness import Peer

        session = Peer(model, threads).session
    ports = enumerate(session.get_inputs())
    feeds = {port.name: np.load(inputs / f"input{number}.npy") for number, port in ports}
    for _ in range(3):
        session.run(None, feeds)
    print((psutil.Process().memory_info().rss - before) / 2**20)


if __name__ == "__main__":
    main()
