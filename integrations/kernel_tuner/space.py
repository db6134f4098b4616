"""A kernel's parameters, and formulas over them. No service runs Python, so a function is called
here, and travels as a table of its values."""

import inspect
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from tunefarm.errors import InputError

Plain = bool | int | float | str
Function = Callable[[Mapping[str, Any]], Any]

MOST_CALLS = 300_000


def plain(value: object) -> Plain:
    value = value.item() if isinstance(value, np.generic) else value
    return value if isinstance(value, Plain) else str(value)


class Unsettled(BaseException):
    """A function has read this parameter, which has no value yet."""


class Settled(Mapping[str, Any]):
    """Shows a function all the parameters, of which only some have values."""

    def __init__(self, names: Mapping[str, object], values: Mapping[str, Any]) -> None:
        self._names, self._values = names, values

    def __getitem__(self, name: str) -> Any:
        if name in self._names and name not in self._values:
            raise Unsettled(name)
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def copy(self) -> dict[str, Any]:
        return dict(self)


class Space:
    def __init__(self, parameters: Mapping[str, Iterable[Any]]) -> None:
        self.values = {
            name: {plain(value): value for value in values} for name, values in parameters.items()
        }
        """Each as the farm has it, and as the user gave it."""

    def described(self) -> list[tuple[str, str]]:
        return [(name, repr(list(values))) for name, values in self.values.items()]

    def configuration(self, result: Mapping[str, Any]) -> list[Plain]:
        return [plain(result[name]) for name in self.values]

    def key(self, result: Mapping[str, Any]) -> str:
        """As a cache file has it."""
        return ",".join(str(value) for value in self.configuration(result))

    def table(self, function: Function, may_raise: bool = False) -> str:
        """The formula that equals `function`. It branches only on the parameters that are read.

        One that `may_raise` is also called for what the restrictions rule out, so an exception
        fails only the configurations that meet it."""
        calls = 0

        def branch(settled: dict[str, Any]) -> str:
            nonlocal calls
            if (calls := calls + 1) > MOST_CALLS:
                raise InputError(
                    f"{function!r} reads parameters that have over {MOST_CALLS:,} combinations\n"
                    "  split it into functions that each read a few, or write it as a string"
                )
            try:
                return repr(plain(function(Settled(self.values, settled))))
            except Unsettled as unsettled:
                (name,) = unsettled.args
            except ZeroDivisionError:
                return "1 // 0"
            except Exception as error:
                if not may_raise or not settled:
                    raise
                return f"{{0:0}}[{repr(error)[:100]!r}]"
            rows = {key: branch({**settled, name: one}) for key, one in self.values[name].items()}
            if len(set(rows.values())) == 1:
                return next(iter(rows.values()))
            return "{" + ",".join(f"{key!r}:{row}" for key, row in rows.items()) + f"}}[{name}]"

        return branch({})

    def formula(self, given: object) -> str:
        return self.table(given) if callable(given) else str(plain(given))

    def restriction(self, given: object) -> str:
        """A function takes a dictionary, or else the parameters that it names."""
        if isinstance(given, str):
            return given
        if not callable(given) or hasattr(given, "preProcess"):  # That is a Constraint object.
            raise InputError(f"a restriction is a string or a function, not {given!r}")
        names = [
            name
            for name, one in inspect.signature(given).parameters.items()
            if name in self.values or one.default is one.empty
        ]
        if all(name in self.values for name in names):
            return self.table(lambda p: bool(given(*(p[name] for name in names))))
        return self.table(lambda p: bool(given(p) if len(names) == 1 else given(*p.values())))


def substituted(text: str, values: Mapping[str, Any]) -> str:
    """With each word that names one of `values` replaced."""
    return re.sub(r"\w+", lambda word: str(values.get(word[0], word[0])), text)
