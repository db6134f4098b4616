"""Kernel Tuner's functions, with its arguments and its results, on a farm."""

from tunefarm.kernel_tuner.interface import best_configuration, run_kernel, tune_kernel

__all__ = ["best_configuration", "run_kernel", "tune_kernel"]
