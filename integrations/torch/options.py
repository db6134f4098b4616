"""What torch.compile's `options` and `mode` may say."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from tunefarm import settings
from tunefarm.errors import InputError
from tunefarm.farm import Farm
from tunefarm.results import Compiled

OF_FARM = ("farm", "key", "state")
OF_JOB = ("budget", "device", "no_winograd", "precision", "priority", "target", "threads")
OF_COMPILE = ("allow_nearest", "queue_missing", "schedules", "strict")
MODES = ("default", "reduce-overhead", "max-autotune", "max-autotune-no-cudagraphs")
KNOWN = sorted((*OF_FARM, *OF_JOB, *OF_COMPILE, "freeze", "trials", "tune"))


@dataclass(frozen=True)
class Options:
    given: Mapping[str, Any]

    @property
    def freezes(self) -> bool:
        """Whether parameters and buffers are built into a library."""
        return bool(self.given.get("freeze", True))

    def compile(self, model: Path) -> Compiled:
        job = self._among(*OF_JOB)
        farm, key, state = map(self.given.get, OF_FARM)
        with Farm(farm, key, state=state) as own:
            if self.given.get("tune"):
                own.submit(model, **job, **self._among("trials")).wait()
            return own.compile(model, progress=False, **job, **self._among(*OF_COMPILE))

    def _among(self, *names: str) -> dict[str, Any]:
        return {name: self.given[name] for name in names if name in self.given}


def options_of(options: Mapping[str, Any] | None, mode: str | None) -> Options:
    if mode is not None and mode not in MODES:
        raise InputError(f"mode={mode!r} is none of: {', '.join(MODES)}")
    given = {"tune": str(mode).startswith("max-autotune"), **(options or {})}
    if unknown := given.keys() - KNOWN:
        raise InputError(
            f"there is no option {min(unknown)!r}; the options are: {', '.join(KNOWN)}"
        )
    if not str(given.get("target")).startswith("cuda"):
        given.setdefault("threads", torch.get_num_threads())
    settings.tune_settings(given)  # It refuses bad values.
    return Options(given)
