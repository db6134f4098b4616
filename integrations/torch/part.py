"""Runs a region, with a library for the weights that each call brings."""

import logging
import tempfile
import threading
import time
import weakref
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch.fx import Node
from torch.utils.dlpack import to_dlpack
from tunefarm._runtime import Executable, Tensor
from tunefarm.errors import InputError
from tunefarm.torch.options import Options
from tunefarm.torch.program import Program
from tunefarm.torch.seals import Seal, is_marked, seals
from tunefarm.torch.splitting import Region

log = logging.getLogger("tunefarm.torch")

MOST_CHANGES = 3
"""A weight that has changed so often is passed in each run from then on."""
MOST_LIBRARIES = 64
"""Modules of one class share a graph. Beyond so many, they share a library without weights."""


class RefusedError(Exception):
    """tunefarm does not take this region, or these inputs."""


class Library:
    """Its code is freed as soon as any weight in it is known to be gone."""

    def __init__(self, executable: Executable, sealed: Mapping[int, Seal], count: int) -> None:
        self.executable: Executable | None = executable
        self.built_in = list(sealed)
        self.passed = [number for number in range(count) if number not in sealed]
        self._seals = {number: weakref.ref(seal, self._free) for number, seal in sealed.items()}

    def lost(self) -> list[int]:
        return [number for number, seal in self._seals.items() if seal() is None]

    def _free(self, _: object) -> None:
        self.executable = None


class Part:
    """Any number of threads may call it. It compiles in the first call, which has real tensors."""

    def __init__(self, region: Region, weights: set[Node], options: Options) -> None:
        self._program, self._options = Program(region), options
        self._weights = [
            number
            for number, port in enumerate(self._program.inputs)
            if region.inputs[number] in weights
            and all(isinstance(extent, int) and extent > 0 for extent in port.shape)
        ]
        self._weight_count = len(self._weights)
        self._changes: Counter[int] = Counter()
        self._libraries: dict[object, Library] = {}
        self._recent: dict[tuple[int, ...], tuple[int, Library]] = {}
        self._refusal = ""
        self._lock = threading.Lock()

    def __call__(self, *arguments: Any) -> list[torch.Tensor]:
        program = self._program
        sizes, tensors = arguments[: len(program.symbols)], arguments[len(program.symbols) :]
        if any(not 0 < sizes[ruler] < 2**31 for ruler in program.rulers):
            raise RefusedError("an integer argument is not from 1 to 2^31 - 1")
        executable, passed = self._library_for(tensors)
        inputs = [program.inputs[i].as_it_lies(tensors[i]).contiguous() for i in passed]
        inputs += [torch.empty(sizes[i], dtype=torch.uint8, device="cpu") for i in program.rulers]
        results, outputs = [], []
        for port, shape in zip(program.outputs, program.output_shapes(sizes), strict=True):
            results.append(port.allocate(shape))
            outputs.append(Tensor(to_dlpack(port.as_it_lies(results[-1])), True))
        try:
            executable.run([Tensor(to_dlpack(tensor), False) for tensor in inputs], outputs)
        except InputError as error:
            raise RefusedError(error) from None
        return results

    def _library_for(self, tensors: Sequence[torch.Tensor]) -> tuple[Executable, list[int]]:
        addresses = tuple([tensors[number].const_data_ptr() for number in self._weights])
        checked_in, library = self._recent.get(addresses, (None, None))
        if (
            library is not None
            and (executable := library.executable) is not None
            and all([is_marked(tensors[number]) for number in library.built_in])
            and checked_in == seals.round
        ):
            return executable, library.passed
        with self._lock:
            if self._refusal:
                raise RefusedError(self._refusal)
            started_in = seals.round
            sealed = self._seal(tensors)
            key = tuple((i, id(seal), tensors[i].storage_offset()) for i, seal in sealed.items())
            if key not in self._libraries:
                executable = self._compile({number: tensors[number] for number in sealed})
                self._libraries[key] = Library(executable, sealed, len(tensors))
            library = self._libraries[key]
            if len(self._recent) > 4 * MOST_LIBRARIES:
                self._recent.clear()
            self._recent[addresses] = (started_in, library)
            assert library.executable is not None  # `sealed` holds its seals.
            return library.executable, library.passed

    def _seal(self, tensors: Sequence[torch.Tensor]) -> dict[int, Seal]:
        """The weights to build in. It also forgets the libraries whose weights are gone."""
        current = seals.of(tensors[number] for number in self._weights)
        found = dict(zip(self._weights, current, strict=True))
        for key, library in list(self._libraries.items()):
            if lost := library.lost():
                self._changes.update(lost)
                del self._libraries[key]
        steady = [number for number in self._weights if self._changes[number] < MOST_CHANGES]
        if len(self._libraries) >= MOST_LIBRARIES:
            steady = []
        self._weights = steady
        return {number: seal for number in steady if (seal := found[number]) is not None}

    def _compile(self, weights: Mapping[int, torch.Tensor]) -> Executable:
        if passed := self._weight_count - len(weights):
            log.warning(
                "%d of %d weights are passed in each run, which is slower: they keep changing, or"
                " share their memory with another library or process, or a view of a mapped file",
                passed,
                self._weight_count,
            )
        started = time.perf_counter()
        with tempfile.TemporaryDirectory(prefix="tunefarm-") as folder:
            path = self._program.write(Path(folder), weights)
            try:
                compiled = self._options.compile(path)
            except InputError as error:
                if not str(error).startswith(f"{path}: "):
                    raise
                self._refusal = str(error).removeprefix(f"{path}: ")
                raise RefusedError(self._refusal) from None
        tuned = sum(task.source == "tuned" for task in compiled.tasks)
        seconds = time.perf_counter() - started
        log.info("compiled %d tasks, %d tuned, in %.1f s", len(compiled.tasks), tuned, seconds)
        return compiled._executable
