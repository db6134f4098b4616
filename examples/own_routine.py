"""What the two examples of a user's own routine share."""

import ctypes
import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

import tunefarm
from bench.library import Array

HERE = Path(__file__).resolve().parent


def check(how: str, library: Path, routine: str, feeds: Mapping[str, Array], truth: Array) -> None:
    """Runs the library once. The routine counts its own calls."""
    (result,) = tunefarm.load(library).run(None, feeds)
    calls = ctypes.c_int64.in_dll(ctypes.CDLL(str(library)), f"tunefarm_{routine}_calls").value
    same = result.dtype == truth.dtype and result.tobytes() == np.ascontiguousarray(truth).tobytes()
    print(f"{how}: {calls} calls of {routine}, and the result is {'exact' if same else 'WRONG'}")


def with_mistake(source: Path, folder: Path, right: str, wrong: str) -> Path:
    """A copy of `source` in which one line has changed."""
    text, count = re.subn(f"^{re.escape(right)}$", wrong, source.read_text(), flags=re.M)
    if count != 1:
        raise ValueError(f"{source} has no line '{right}'")
    (folder / source.name).write_text(text)
    return folder / source.name
