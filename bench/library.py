"""Calls a compiled model through its C API, so that it shares a process with its peers."""

import ctypes as c
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]


class DataType(c.Structure):
    _fields_ = (("code", c.c_uint8), ("bits", c.c_uint8), ("lanes", c.c_uint16))


class TensorInfo(c.Structure):
    _fields_ = (
        ("name", c.c_char_p),
        ("dtype", DataType),
        ("ndim", c.c_int32),
        ("shape", c.POINTER(c.c_int64)),
    )


class Tensor(c.Structure):
    _fields_ = (
        ("data", c.c_void_p),
        ("device", c.c_int32 * 2),
        ("ndim", c.c_int32),
        ("dtype", DataType),
        ("shape", c.c_void_p),
        ("strides", c.c_void_p),
        ("byte_offset", c.c_uint64),
    )


def tensors(arrays: Sequence[Floats]) -> c.Array[Tensor]:
    """DLPack views of dense arrays, which must outlive them."""
    views = (
        Tensor(
            a.ctypes.data, (1, 0), a.ndim, DataType(2, 32, 1), c.cast(a.ctypes.shape, c.c_void_p)
        )
        for a in arrays
    )
    return (Tensor * len(arrays))(*views)


class Library:
    """A loaded model whose tensors are all float32."""

    def __init__(self, path: Path, threads: int = 0) -> None:
        self.api = c.CDLL(str(path.resolve()))
        self.api.tunefarm_last_error.restype = c.c_char_p
        self.api.tunefarm_output.restype = c.POINTER(TensorInfo)
        self.model = c.c_void_p()
        self.check(self.api.tunefarm_load(threads, c.byref(self.model)))
        self.shapes: list[list[int]] = []
        while info := self.api.tunefarm_output(self.model, c.c_size_t(len(self.shapes))):
            self.shapes.append(info.contents.shape[: info.contents.ndim])

    def check(self, status: int) -> None:
        if status != 0:
            raise RuntimeError(self.api.tunefarm_last_error().decode())

    def run(self, inputs: Sequence[Floats], into: list[Floats] | None = None) -> list[Floats]:
        outputs = into or [np.empty(shape, np.float32) for shape in self.shapes]
        given = (tensors(inputs), c.c_size_t(len(inputs)))
        wanted = (tensors(outputs), c.c_size_t(len(outputs)))
        self.check(self.api.tunefarm_run(self.model, *given, *wanted))
        return outputs
