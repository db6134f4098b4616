"""Kernel Tuner's cache files."""

import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from tunefarm.errors import InputError
from tunefarm.kernel_tuner.description import size_text
from tunefarm.kernel_tuner.space import Space, plain

Result = dict[str, Any]

HEADING = ("device_name", "kernel_name", "problem_size", "tune_params_keys", "tune_params")


def has_time(result: Mapping[str, Any]) -> bool:
    return isinstance(result.get("time"), int | float) and "__error__" not in result


class Cache:
    """A file's entries. It need not exist, and with no file there are none."""

    def __init__(
        self, file: str | os.PathLike[str] | None, space: Space, identity: Mapping[str, str]
    ) -> None:
        self.path = Path(os.fspath(file).removesuffix(".json") + ".json") if file else None
        self.space, self.identity = space, identity
        self.contents: dict[str, Any] = {"cache": {}}
        if self.path and self.path.exists():
            try:
                text = self.path.read_text("utf-8-sig").strip()
                # While Kernel Tuner runs, its file ends in the comma after the last entry.
                self.contents = json.loads(text if text[-1:] == "}" else text.rstrip(",") + "}}")
                self.contents["cache"].values()
            except (ValueError, TypeError, LookupError, AttributeError) as error:
                raise InputError(f"{self.path} is not a cache file: {error}") from None
        if "problem_size" in self.contents:
            self.contents["problem_size"] = size_text(np.atleast_1d(self.contents["problem_size"]))
        self.require(tune_params_keys=list(space.values), **identity)

    def require(self, **fields: object) -> None:
        for name, ours in fields.items():
            if (self.contents.get(name) or ours) != ours:
                raise InputError(
                    f"{self.path} has the {name} {self.contents[name]!r}, and this run {ours!r}\n"
                    "  give another file"
                )

    def results(self) -> list[Result]:
        """Those whose values the parameters still have."""
        values = self.space.values
        return [
            entry
            for entry in self.contents["cache"].values()
            if all(plain(entry.get(name)) in values[name] for name in values)
        ]

    def restriction(self, results: Iterable[Result]) -> str:
        """It rules out `results`."""
        starts = {
            tuple(self.space.configuration(result)[:length])
            for result in results
            for length in range(len(self.space.values) + 1)
        }

        def is_new(parameters: Mapping[str, Any]) -> bool:
            start: tuple[object, ...] = ()
            return any((start := (*start, plain(parameters[n]))) not in starts for n in parameters)

        return self.space.table(is_new)

    def save(self, tuned: Mapping[str, Any], results: Iterable[Result]) -> None:
        if not self.path:
            return
        self.require(device_name=tuned["device_name"])
        entries = self.contents["cache"] | {self.space.key(result): result for result in results}
        contents = {name: tuned[name] for name in HEADING} | {
            "device_name": self.contents.get("device_name", tuned["device_name"]),
            "source_hash": self.identity["source_hash"],
            "objective": "time",
            "cache": entries,
        }
        staged = self.path.with_name(f"{self.path.name}.{os.getpid()}")
        staged.write_text(json.dumps(contents, default=plain))
        staged.replace(self.path)
