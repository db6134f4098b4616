"""Turns what a caller gives into tensors that a run can take."""

from typing import Any

import numpy as np

from tunefarm.errors import InputError

KINDS = "iuf..cb"  # NumPy's letter for each of DLPack's type codes.
CPU = 1
ON_GPU = (2, 13)  # kDLCUDA and kDLCUDAManaged.
DEFAULT_STREAM = 1  # CUDA's legacy one, which a run comes after.


def is_foreign(value: Any) -> bool:
    return hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray)


def capsule_of(value: Any) -> object:
    """On a GPU, its maker has the run's stream wait for its own work on the tensor."""
    on_gpu = value.__dlpack_device__()[0] in ON_GPU
    return value.__dlpack__(stream=DEFAULT_STREAM) if on_gpu else value.__dlpack__()


def dense(value: Any) -> Any:
    array = np.asarray(value)
    if array.dtype.kind not in KINDS or array.itemsize > 8:
        raise InputError(f"it has the type {array.dtype}, which no model takes")
    return np.require(array, array.dtype.newbyteorder("="), ["C", "A"])


def roomy(value: Any) -> bool:
    """Whether it may be the start of a longer cache, which a run takes as it lies."""
    if not isinstance(value, np.ndarray) or value.ndim == 0:
        return False
    is_ordered = list(value.strides) == sorted(value.strides, reverse=True)
    return is_ordered and value.dtype.isnative and value.strides[-1] == value.itemsize


def readable(value: Any, dtype: np.dtype[Any]) -> object:
    """It is copied only if it is not dense. Plain numbers and lists take on `dtype`."""
    if type(value).__name__ == "PyCapsule":
        return value
    if is_foreign(value):
        on_cpu = value.__dlpack_device__()[0] == CPU
        return dense(np.from_dlpack(value)) if on_cpu else capsule_of(value)
    if isinstance(value, np.ndarray) and value.dtype.type.__module__ == "ml_dtypes":
        return dense(value.astype(dtype))
    if not isinstance(value, list | int | float):
        return dense(value)
    array = np.array(value).astype(dtype)
    if dtype.kind != "f" and not np.array_equal(array, value):
        raise InputError(f"{dtype} cannot hold all its numbers")
    return array


def writable(value: Any, _: np.dtype[Any]) -> object:
    if type(value).__name__ == "PyCapsule":
        return value
    if is_foreign(value):
        return capsule_of(value)
    if not (isinstance(value, np.ndarray) and value.flags.carray and value.dtype.isnative):
        raise InputError("it must be a dense array that can be written")
    return dense(value)
