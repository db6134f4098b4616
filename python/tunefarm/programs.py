"""Finds the engine and tunefarm's programs."""

import functools
import importlib
import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

from tunefarm.errors import Error

OWN = Path(__file__).absolute().parent / "programs"


def lack_of_packages(cause: str = "") -> Error:
    """It names those that the programs need to start, and those that `tune` needs."""
    lines = (OWN / "share/tunefarm/packages.txt").read_text().splitlines()
    wanted = (line.partition(" ")[2] for line in lines if line.startswith(("run:", "tune:")))
    return Error(
        f"tunefarm needs system packages that this machine lacks{cause}. On Debian 12:\n"
        f"  sudo apt-get install {' '.join(wanted)}"
    )


@functools.cache
def can_start(program: Path) -> bool:
    trace = {**os.environ, "LD_TRACE_LOADED_OBJECTS": "1"}
    found = subprocess.run([program], env=trace, capture_output=True, text=True, check=False)
    return "not found" not in found.stdout + found.stderr


def find_program(name: str = "tunefarm") -> Path:
    """From $TUNEFARM_BIN, or else this package's own, or else the one on PATH."""
    if folder := os.environ.get("TUNEFARM_BIN"):
        program = Path(folder) / name
        if not program.is_file():
            raise Error(f"TUNEFARM_BIN is {folder}, which has no {name}")
        return program
    if (program := OWN / "bin" / name).is_file():
        if not can_start(program):
            raise lack_of_packages()
        return program
    if on_path := shutil.which(name):
        return Path(on_path)
    raise Error(f"there is no {name} on PATH; install it, or set TUNEFARM_BIN to its folder")


@functools.cache
def engine() -> Any:
    """It needs LLVM, so only what tunes or compiles imports it."""
    try:
        return importlib.import_module("tunefarm._engine")
    except ImportError as error:
        raise lack_of_packages(f" ({error})") from None
