"""Tunes ONNX models and task files for a CPU or GPU, and runs the compiled libraries.

import tunefarm

tunefarm.tune("model.onnx", "model.so")
(scores,) = tunefarm.load("model.so").run(None, {"image": image})
"""

from tunefarm.errors import Error, InputError
from tunefarm.model import Model, Port, load
from tunefarm.tuning import Compiled, Progress, Task, Tuned, compile, lookup, tune

__version__ = "0.1.0"

__all__ = [
    "Compiled",
    "Error",
    "InputError",
    "Model",
    "Port",
    "Progress",
    "Task",
    "Tuned",
    "compile",
    "load",
    "lookup",
    "tune",
]
