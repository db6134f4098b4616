"""A user's kernel as the engine takes it. `kernel_tuner` and `tvm` are built on this."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from tunefarm import settings
from tunefarm.errors import InputError
from tunefarm.farm import Farm
from tunefarm.job import Job, Shown
from tunefarm.programs import engine

Array = NDArray[Any]
Configuration = Sequence[bool | int | float | str]
Result = TypeVar("Result")


def plain_view(array: Array) -> Array:
    """Flat, of a type that the farm has: a complex number is two floats, and a struct its bytes."""
    flat = np.ravel(array, "A").astype(array.dtype.newbyteorder("="), copy=False)
    if flat.dtype.kind == "c":
        return flat.view(flat.real.dtype)
    if flat.dtype.kind in "OU":
        raise InputError(f"a kernel cannot take an argument of {flat.dtype}")
    return flat.view(np.uint8) if flat.dtype.fields or flat.dtype.kind == "S" else flat


class Kernel:
    """Its data is added first, and then `describe` says the rest."""

    def __init__(self, farm: Farm, options: Mapping[str, Any]) -> None:
        """`options` may have the target, the threads and the device, and a job's settings."""
        self._own, self._farm, self._options = engine().Kernel(), farm, options

    def data(self, array: Array) -> Any:
        flat = plain_view(array)
        return self._own.add_data(flat.tobytes(), flat.itemsize)

    def argument(self, value: Array | np.generic, **more: object) -> dict[str, Any]:
        flat = plain_view(np.asarray(value))
        return {
            "type": flat.dtype.name,
            "count": flat.size,
            "by_value": isinstance(value, np.generic),
            "contents": self.data(flat),
            **more,
        }

    def describe(self, folders: Iterable[settings.PathLike] = ".", **fields: object) -> None:
        """The fields are those of a kernel's text. Its headers may lie in `folders`."""
        self._own.describe(json.dumps(fields), list(folders))

    def count(self) -> int | None:
        """Of its configurations, unless they are too many."""
        count: int | None = self._own.count()
        return count

    def allows(self, configuration: Configuration) -> bool:
        return bool(self._own.allows(repr(list(configuration))))

    def header(self, configuration: Configuration) -> str:
        return str(self._own.header(repr(list(configuration))))

    def tune(
        self, progress: Shown, offered: Iterable[Configuration] = (), **options: object
    ) -> dict[str, Any]:
        """One of Kernel Tuner's caches, with some more fields."""
        tuning = settings.tune_settings({**self._options, **options})
        literals = [repr(list(configuration)) for configuration in offered]
        return dict(json.loads(self._call(engine().tune_kernel, literals, tuning, progress)))

    def set_label(self, tuned: Mapping[str, Any], chosen: Configuration, ms: float) -> None:
        """For the target and the device on which it was `tuned`."""
        where = tuned["target"], tuned["device_name"]
        engine().set_label(self._farm.handle, self._own, *where, repr(list(chosen)), ms)

    def run(self, configurations: Iterable[Configuration]) -> list[tuple[str, list[bytes | None]]]:
        """For each: why it failed, if it did, and the bytes of each argument that it changed."""
        literals = [repr(list(configuration)) for configuration in configurations]
        return list(self._call(engine().run_kernel, literals, settings.hardware(self._options)))

    def _call(
        self, call: Callable[..., Result], literals: list[str], how: Any, progress: Shown = False
    ) -> Result:
        farm = self._farm.handle
        return Job(lambda watch: call(farm, self._own, literals, how, watch), progress).wait()


def as_array(output: bytes | None, given: Array) -> Array:
    """One of a run's outputs, in the form of its argument."""
    if output is None:
        return given.copy("A")
    flat = np.frombuffer(output, given.dtype.newbyteorder("=")).copy()
    return flat.reshape(given.shape, order="F" if np.isfortran(given) else "C")
