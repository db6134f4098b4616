"""From Kernel Tuner's arguments to the description of a kernel."""

import hashlib
import json
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tunefarm.errors import InputError
from tunefarm.kernel import Array, Kernel
from tunefarm.kernel_tuner.space import Function, Space, substituted

Source = str | os.PathLike[str] | Callable[[Any], str]

MOST_THREADS = 1024


def argument_from(value: object, name: object) -> Array | np.generic:
    if isinstance(value, np.ndarray | np.generic):
        return value
    if hasattr(value, "cpu"):  # PyTorch's.
        return np.asarray(value.cpu())
    raise InputError(
        f"argument {name} is of type {type(value).__name__}\n"
        "  give a NumPy array, or a scalar such as numpy.int32"
    )


def file_named(source: Source) -> Path | None:
    if isinstance(source, str):
        return Path(source) if re.fullmatch(r"[^\n;{}]+\.\w+", source) else None
    return None if callable(source) else Path(source)


def text_of(source: Source) -> str:
    try:
        file = file_named(source)
        return file.read_text("utf-8-sig", "replace") if file else str(source)
    except OSError as error:
        raise InputError(f"cannot read the kernel {source}: {error.strerror}") from None


def size_text(sizes: Iterable[object]) -> str:
    return re.sub("(x1)+$", "", "x".join(str(size).removesuffix(".0") for size in sizes))


@dataclass
class Description:
    """The arguments that tune_kernel and run_kernel share."""

    kernel_name: str
    kernel_source: Source | Sequence[Source]
    problem_size: Any
    arguments: Sequence[Any]
    space: Space
    grid_div: tuple[Any, Any, Any]
    lang: str | None
    smem_args: Mapping[str, Any] | None
    cmem_args: Mapping[str, Any] | None
    compiler: str | None
    compiler_options: Sequence[str] | None
    defines: Mapping[str, Any] | None
    block_size_names: Sequence[str] | None

    def __post_init__(self) -> None:
        self.arguments = [argument_from(value, i) for i, value in enumerate(self.arguments)]
        listed: Any = self.kernel_source
        self.sources = list(listed) if isinstance(listed, list | tuple) else [listed]
        self.sizes = self.size_formulas()
        given = list(self.block_size_names or [])
        self.block_names = given + [f"block_size_{axis}" for axis in "xyz"[len(given) :]]

    def give_to(
        self,
        kernel: Kernel,
        restrictions: Iterable[str] = (),
        answer: Sequence[Any] | None = None,
        atol: float = 0,
        iterations: int = 7,
    ) -> None:
        main = self.sources[0]
        files = [file for source in self.sources if (file := file_named(source))]
        sources: dict[str, int] = {}
        generate = main if callable(main) else lambda _: text_of(main)
        source = self.space.table(lambda p: sources.setdefault(generate(p), len(sources)), True)
        language = self.language(next(iter(sources), ""), file_named(main))
        block = [
            name if name in self.space.values else str(usual)
            for name, usual in zip(self.block_names, (256, 1, 1), strict=False)
        ]
        grid = [
            f"ceil(int({size}) / ({self.divisor(axis)}))" for axis, size in enumerate(self.sizes)
        ]
        fitting = [f"{' * '.join(block)} <= {MOST_THREADS}"] if language == "CUDA" else []
        kernel.describe(
            [*(file.parent for file in files), Path()],
            name=self.kernel_name,
            size=size_text(self.sizes),
            language=language,
            sources=list(sources),
            source=source,
            options=options_in(self.compiler_options or ()),
            parameters=self.space.described(),
            restrictions=[*restrictions, *fitting],
            defines=list(self.definitions(grid, block).items()),
            grid=grid,
            block=block,
            shared_bytes=self.space.formula((self.smem_args or {}).get("size", 0)),
            arguments=self.described_arguments(kernel, answer, atol),
            iterations=iterations,
        )

    def identity(self) -> dict[str, str]:
        """What a cache file must have in common with it."""
        code = (
            [text_of(one) for one in self.sources if not callable(one)],
            self.compiler_options or [],
        )
        return {
            "kernel_name": self.kernel_name,
            "source_hash": hashlib.sha256(json.dumps(code).encode()).hexdigest()[:16],
        } | ({"problem_size": size} if (size := size_text(self.sizes))[0].isdigit() else {})

    def language(self, source: str, file: Path | None) -> str:
        guess = "CUDA" if "__global__" in source else ("OpenCL" if "__kernel" in source else "C")
        name = (self.lang or guess).upper()
        if name in ("CUDA", "CUPY", "NVCUDA", "PYCUDA"):
            return "CUDA"
        if name not in ("C", "C++"):
            raise InputError(f"a kernel may be in CUDA, C or C++, and not in {self.lang or guess}")
        is_c_compiler = re.fullmatch(r"(gcc|cc|clang|icx)(-\d+)?", Path(self.compiler or "").name)
        return "C" if is_c_compiler and file and file.suffix == ".c" else "C++"

    def size_formulas(self) -> list[str]:
        def three(size: Any) -> list[Any]:
            return [*([size] if np.ndim(size) == 0 else size), 1, 1][:3]

        def along(axis: int) -> Function:
            return lambda p: three(self.problem_size(p))[axis]

        given = map(along, range(3)) if callable(self.problem_size) else three(self.problem_size)
        return [self.space.formula(size) for size in given]

    def divisor(self, axis: int) -> str:
        given = self.grid_div[axis]
        if given is None:
            given = [name for name in [self.block_names[axis]] if name in self.space.values]
        if callable(given):
            return self.space.table(given)
        factors = [given] if np.ndim(given) == 0 else given
        return " * ".join(f"int({self.space.formula(factor)})" for factor in factors) or "1"

    def definitions(self, grid: list[str], block: list[str]) -> dict[str, str]:
        def of(value: object) -> Function:
            return value if callable(value) else lambda p: substituted(str(value), p)

        if self.defines is not None:
            return {name: self.space.table(of(value)) for name, value in self.defines.items()}
        return {
            **{f"grid_size_{axis}": blocks for axis, blocks in zip("xyz", grid, strict=True)},
            **dict(zip(self.block_names, block, strict=False)),
            **{
                name: f"int({name})" if all(isinstance(one, bool) for one in values) else name
                for name, values in self.space.values.items()
            },
            "kernel_tuner": "1",
        }

    def described_arguments(
        self, kernel: Kernel, answer: Sequence[Any] | None, atol: float
    ) -> list[dict[str, Any]]:
        described = [kernel.argument(value) for value in self.arguments]
        if answer is not None and len(answer) != len(described):
            raise InputError(f"answer has {len(answer)} items, and arguments {len(described)}")
        for i, expected in enumerate(() if answer is None else answer):
            if expected is None:
                continue
            given, array = self.arguments[i], np.asarray(argument_from(expected, f"{i} of answer"))
            if array.size != given.size:
                raise InputError(
                    f"answer {i} has {array.size} elements, and its argument {given.size}"
                )
            alike = np.empty_like(given, order="A")
            alike[...] = array.reshape(given.shape)
            if alike.dtype.kind in "biu" and not np.allclose(alike.ravel(), array.ravel(), 0, atol):
                raise InputError(f"answer {i} has values that no {alike.dtype} can hold")
            described[i] |= {"answer": kernel.data(alike), "absolute": atol, "relative": 1e-5}
        return described + [
            kernel.argument(np.asarray(argument_from(value, symbol)), symbol=symbol)
            for symbol, value in (self.cmem_args or {}).items()
        ]


def options_in(given: Iterable[str]) -> list[str]:
    """People write "-O3 -fopenmp" as one, and "-I", "folder" as two."""
    options = re.split(r"\s+(?=-)", " ".join(given).strip())
    return [re.sub(r"^(-[IDU])\s+", r"\1", option) for option in options if option]
