"""Tunes, looks up and compiles, on a Farm or on one that lasts for the call."""

import os
import time
import weakref
from typing import Any, Self, Unpack

from tunefarm import settings
from tunefarm.errors import InputError
from tunefarm.job import Job, Shown
from tunefarm.programs import engine, find_program
from tunefarm.results import Compiled, Task, Tuned, compiled_from, tuned_from
from tunefarm.settings import CompileOptions, LookupOptions, ModelProto, PathLike, TuneOptions


def name_of(output: PathLike | None) -> str | None:
    if output == "":
        raise InputError("output= is empty; give a file, or None")
    return None if output is None else os.fspath(output)


class Farm:
    """The running farm at `endpoint`, or else a private one on the folder `state`.

    That one starts when a call needs it, and ends with `close` or with this object, once its jobs
    have. Any number of threads and jobs may use a Farm at once.
    """

    def __init__(
        self,
        endpoint: str | None = None,
        key: PathLike | None = None,
        *,
        state: PathLike | None = None,
    ) -> None:
        programs = find_program("tunefarm-coordinator").resolve().parent
        self.handle = engine().Farm(endpoint or "", key or "", state or "", programs)
        """The engine's own."""
        self._closer = weakref.finalize(self, self.handle.close)

    def close(self) -> None:
        self._closer()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def submit(
        self,
        model: PathLike | ModelProto,
        output: PathLike | None = None,
        *,
        progress: Shown = True,
        **options: Unpack[TuneOptions],
    ) -> Job[Tuned]:
        """Reads the model, and starts to search for fast schedules. With `output` it compiles."""
        started, chosen, file = (
            time.monotonic(),
            settings.given(options, TuneOptions),
            name_of(output),
        )
        imported = settings.read_model(model, chosen)
        tuning = settings.tune_settings(chosen, spent=time.monotonic() - started)
        farm = self.handle.copy()
        farm.check_output(imported, file or "")

        def work(watch: Any) -> Tuned:
            try:
                tuned, compiled = farm.tune(imported, tuning, watch), None
                fields = tuned.fields()
                if file and not fields["interrupted"]:
                    compiling = settings.compile_settings(chosen, file)
                    compiled = compiled_from(farm.compile(tuned, compiling, watch), file)
                return tuned_from(fields, compiled)
            finally:
                farm.close()

        return Job(work, progress)

    def compile(
        self,
        model: PathLike | ModelProto,
        output: PathLike | None = None,
        *,
        progress: Shown = True,
        **options: Unpack[CompileOptions],
    ) -> Compiled:
        """Makes a library from the stored winners, or else the nearest ones, or else defaults.

        The result runs. Without `output`, it is only in memory.
        """
        chosen, file = settings.given(options, CompileOptions), name_of(output)
        call = (settings.read_model(model, chosen), settings.compile_settings(chosen, file))
        job = Job(lambda watch: self.handle.compile(*call, watch), progress)
        return compiled_from(job.wait(), file)

    def lookup(self, model: PathLike | ModelProto, **options: Unpack[LookupOptions]) -> list[Task]:
        """Each task's stored winner, or its default."""
        chosen = settings.given(options, LookupOptions)
        call = (settings.read_model(model, chosen), settings.hardware(chosen))
        job = Job(lambda watch: self.handle.plan(*call, watch), progress=True)
        return [Task(**task) for task in job.wait()["tasks"]]


def tune(
    model: PathLike | ModelProto,
    output: PathLike | None = None,
    *,
    farm: str | None = None,
    key: PathLike | None = None,
    state: PathLike | None = None,
    progress: Shown = True,
    **options: Unpack[TuneOptions],
) -> Tuned:
    """`Farm.submit`, and waits. Ctrl-C raises KeyboardInterrupt once the trials are stored."""
    with Farm(farm, key, state=state) as own:
        return own.submit(model, output, progress=progress, **options).wait()


def compile(
    model: PathLike | ModelProto,
    output: PathLike | None = None,
    *,
    farm: str | None = None,
    key: PathLike | None = None,
    state: PathLike | None = None,
    progress: Shown = True,
    **options: Unpack[CompileOptions],
) -> Compiled:
    """`Farm.compile`."""
    with Farm(farm, key, state=state) as own:
        return own.compile(model, output, progress=progress, **options)


def lookup(
    model: PathLike | ModelProto,
    *,
    farm: str | None = None,
    key: PathLike | None = None,
    state: PathLike | None = None,
    **options: Unpack[LookupOptions],
) -> list[Task]:
    """`Farm.lookup`."""
    with Farm(farm, key, state=state) as own:
        return own.lookup(model, **options)
