"""What MetaSchedule's builder makes of a candidate."""

import math
import shutil
import tarfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import tvm
from tvm.s_tir.meta_schedule.arg_info import ArgInfo
from tvm.s_tir.meta_schedule.builder.local_builder import default_build, default_export

from tunefarm.errors import InputError

Tensor = tuple[str, tuple[int, ...]]
Signature = tuple[tuple[str, int], ...]


def tensors_in(arguments: Any) -> tuple[Tensor, ...]:
    return tuple((str(one.dtype), tuple(map(int, one.shape))) for one in arguments)


def tensors_of(mod: Any) -> tuple[Tensor, ...]:
    return tensors_in(ArgInfo.from_entry_func(mod))


def signature_of(tensors: tuple[Tensor, ...]) -> Signature:
    """A candidate may lay a weight out anew, so it leaves the shapes out."""
    return tuple((dtype, math.prod(shape)) for dtype, shape in tensors)


@dataclass(frozen=True)
class Artifact:
    code: bytes
    """An object file."""
    tensors: tuple[Tensor, ...]

    @classmethod
    def read(cls, path: str, tensors: tuple[Tensor, ...]) -> Self:
        try:
            with tarfile.open(path) as archive:
                files = [archive.extractfile(member) for member in archive if member.isfile()]
                (code,) = (file.read() for file in files if file)
        except (OSError, tarfile.TarError, ValueError) as error:
            raise InputError(f"{path} is not a tar file with one object file: {error}") from None
        return cls(code, tensors)

    @classmethod
    def unscheduled(cls, mod: Any) -> Self:
        """A workload as it is written, for any x86-64."""
        path = default_export(default_build(mod, tvm.target.Target("llvm"), None))
        try:
            return cls.read(path, tensors_of(mod))
        finally:
            shutil.rmtree(Path(path).parent)

    def tensors_in_c(self) -> str:
        def described(name: str, shape: tuple[int, ...]) -> str:
            dtype = tvm.DataType(name)
            return (
                f"{{.rank = {len(shape)}, .code = {dtype.type_code}, .bits = {dtype.bits}, "
                f".lanes = 1, .shape = (int64_t[]){{{', '.join(map(str, shape)) or 0}}}}}"
            )

        return ", ".join(described(*tensor) for tensor in self.tensors)
