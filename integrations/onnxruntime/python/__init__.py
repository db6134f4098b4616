"""Adds tunefarm to ONNX Runtime's execution providers.

import onnxruntime
import tunefarm.onnxruntime

tunefarm.onnxruntime.register()
session = onnxruntime.InferenceSession("model.onnx", providers=["TunefarmExecutionProvider"])
"""

import ctypes
import threading
from pathlib import Path

import onnxruntime

from tunefarm.errors import Error
from tunefarm.programs import engine

PROVIDER = "TunefarmExecutionProvider"
OLDEST = (1, 25)  # Before it, `providers=` takes no plugin's name.

_lock = threading.Lock()


def library_path() -> Path:
    """The plugin library, which is the package's engine."""
    path = Path(engine().__file__)
    if not hasattr(ctypes.CDLL(str(path)), "CreateEpFactories"):
        raise Error(
            "this tunefarm was built without ONNX Runtime's headers, so it has no execution"
            " provider; build it again where conda-forge can be reached"
        )
    return path


def register() -> str:
    """Makes the provider known to this process, unless it is, and returns its name."""
    if tuple(map(int, onnxruntime.__version__.split(".")[:2])) < OLDEST:
        raise Error(
            f"the provider needs ONNX Runtime {OLDEST[0]}.{OLDEST[1]} or later,"
            f" and this is {onnxruntime.__version__}"
        )
    with _lock:
        if all(device.ep_name != PROVIDER for device in onnxruntime.get_ep_devices()):
            onnxruntime.register_execution_provider_library(PROVIDER, str(library_path()))
    return PROVIDER
