"""Reads the node tests that the installed onnx package ships."""

from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

CASES = Path(onnx.__file__).parent / "backend" / "test" / "data" / "node"


def as_a_port_has_it(array):
    """A type that NumPy lacks is passed in the one that holds its values."""
    if array.dtype.type.__module__ != "ml_dtypes":
        return array
    name = array.dtype.name
    return array.astype(np.float32 if "float" in name else name.rstrip("24") + "8")


def arrays(case, role):
    files = sorted(case.glob(f"test_data_set_0/{role}_*.pb"), key=lambda f: (len(f.name), f))
    return [as_a_port_has_it(np.array(numpy_helper.to_array(onnx.load_tensor(f)))) for f in files]
