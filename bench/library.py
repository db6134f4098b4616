"""Calls a compiled model through its C API, with no work left for Python in a timed call."""

import ctypes as c
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
KINDS = "iuf..cb"  # By DLPack's type codes. The package has these too, but not for every Python.


class DataType(c.Structure):
    _fields_ = (("code", c.c_uint8), ("bits", c.c_uint8), ("lanes", c.c_uint16))

    def numpy(self) -> np.dtype[Any]:
        return np.dtype(f"{KINDS[self.code]}{self.bits // 8}")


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


class TensorInfo(c.Structure):
    _fields_ = (
        ("name", c.c_char_p),
        ("dtype", DataType),
        ("ndim", c.c_int32),
        ("shape", c.POINTER(c.c_int64)),
    )


def tensors(arrays: Sequence[Array]) -> tuple[c.Array[Tensor], c.c_size_t]:
    """DLPack views of dense arrays, which must outlive them, and their count."""
    views = (
        Tensor(
            a.ctypes.data,
            (1, 0),
            a.ndim,
            DataType(KINDS.index(a.dtype.kind), 8 * a.itemsize, 1),
            c.cast(a.ctypes.shape, c.c_void_p),
        )
        for a in arrays
    )
    return (Tensor * len(arrays))(*views), c.c_size_t(len(arrays))


class Library:
    """A loaded model. Its failures are raised as RuntimeError."""

    def __init__(self, path: Path, threads: int = 0) -> None:
        self.api = c.CDLL(str(path.resolve()))
        self.api.tunefarm_last_error.restype = c.c_char_p
        self.api.tunefarm_output.restype = c.POINTER(TensorInfo)
        self.model = c.c_void_p()
        self.check(self.api.tunefarm_load(threads, c.byref(self.model)))
        self.outputs: list[TensorInfo] = []
        while info := self.api.tunefarm_output(self.model, c.c_size_t(len(self.outputs))):
            self.outputs.append(info.contents)

    def __del__(self) -> None:
        self.api.tunefarm_unload(self.model)

    def check(self, status: int) -> None:
        if status != 0:
            raise RuntimeError(self.api.tunefarm_last_error().decode())

    def blank_outputs(self, inputs: Sequence[Array]) -> list[Array]:
        arrays = []
        for index, info in enumerate(self.outputs):
            shape = (c.c_int64 * info.ndim)()
            where = (*tensors(inputs), c.c_size_t(index), shape)
            self.check(self.api.tunefarm_output_shape(self.model, *where))
            arrays.append(np.empty(shape[:], info.dtype.numpy()))
        return arrays

    def bind(self, inputs: Sequence[Array], outputs: Sequence[Array]) -> Callable[[], None]:
        """A call with no work left for Python. The arrays must outlive it."""
        arguments = (self.model, *tensors(inputs), *tensors(outputs))
        return lambda: self.check(self.api.tunefarm_run(*arguments))

    def run(self, inputs: Sequence[Array], into: list[Array] | None = None) -> list[Array]:
        outputs = into or self.blank_outputs(inputs)
        self.bind(inputs, outputs)()
        return outputs
