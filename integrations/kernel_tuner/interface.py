import contextlib
import re
import time
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypedDict, Unpack

import numpy as np

from tunefarm import settings
from tunefarm.errors import Error, InputError
from tunefarm.farm import Farm
from tunefarm.kernel import Kernel
from tunefarm.kernel_tuner import results as reports
from tunefarm.kernel_tuner.cache import Cache, Result
from tunefarm.kernel_tuner.description import Description, Source, size_text
from tunefarm.kernel_tuner.space import Space
from tunefarm.kernel_tuner.tuning import Tuning
from tunefarm.programs import engine


class Where(TypedDict, total=False):
    """What these take beyond Kernel Tuner's own arguments."""

    farm: Farm | str
    key: settings.PathLike
    state: settings.PathLike
    target: str
    threads: int


@contextlib.contextmanager
def farm_at(where: Where) -> Iterator[Farm]:
    given = settings.given(where, Where)
    if isinstance(given.get("farm"), Farm):
        yield given["farm"]
    else:
        with Farm(given.get("farm"), given.get("key"), state=given.get("state")) as own:
            yield own


def hardware_of(where: Where, device: int | str) -> dict[str, Any]:
    if device and not isinstance(device, str):
        raise InputError(f"give device= a name, or set CUDA_VISIBLE_DEVICES={device}")
    return settings.given(where, Where) | {"device": device or ""}


def refuse(**unsupported: object) -> None:
    for name, value in unsupported.items():
        if value:
            advice = "; 'tunefarm replay' searches a cache" if name == "simulation_mode" else ""
            raise InputError(f"tunefarm does not take {name}={advice}")


def tune_kernel(
    kernel_name: str,
    kernel_source: Source | Sequence[Source],
    problem_size: Any,
    arguments: Sequence[Any],
    tune_params: Mapping[str, Iterable[Any]],
    grid_div_x: Any = None,
    grid_div_y: Any = None,
    grid_div_z: Any = None,
    restrictions: Any = None,
    answer: Sequence[Any] | None = None,
    atol: float = 1e-6,
    verify: Any = None,
    verbose: bool = False,
    lang: str | None = None,
    device: int | str = 0,
    platform: int = 0,
    smem_args: Mapping[str, Any] | None = None,
    cmem_args: Mapping[str, Any] | None = None,
    texmem_args: None = None,
    compiler: str | None = None,
    compiler_options: Sequence[str] | None = None,
    defines: Mapping[str, Any] | None = None,
    log: object = None,
    iterations: int = 7,
    block_size_names: Sequence[str] | None = None,
    quiet: bool = False,
    strategy: object = None,
    strategy_options: Mapping[str, Any] | None = None,
    cache: settings.PathLike | None = None,
    metrics: reports.Metrics | None = None,
    simulation_mode: bool | None = None,
    parallel: object = None,
    observers: None = None,
    objective: str | None = None,
    objective_higher_is_better: bool | None = None,
    objectives: None = None,
    seed: int | None = None,
    **where: Unpack[Where],
) -> tuple[list[Result], dict[str, Any]]:
    """Returns a result for each configuration that was tried, and the environment.

    That has the winner as "best_config", and as the text of a "header".
    """
    started = time.monotonic()
    refuse(texmem_args=texmem_args, observers=observers, objectives=objectives)
    refuse(simulation_mode=simulation_mode)
    if (objective or "time") not in ("time", *(metrics or {})):
        raise InputError(f"objective={objective!r} is neither 'time' nor one of the metrics")
    if answer is None and verify is None and not quiet:
        warnings.warn("no output is checked, since there is no answer=", stacklevel=2)
    for name, values in tune_params.items():
        if name in reports.FIELDS or not isinstance(values, Iterable):
            raise InputError(f"the parameter {name!r} needs a list of values, and no result's name")
    space = Space(tune_params)
    described = Description(
        *(kernel_name, kernel_source, problem_size, arguments, space),
        *((grid_div_x, grid_div_y, grid_div_z), lang, smem_args, cmem_args),
        *(compiler, compiler_options, defines, block_size_names),
    )
    listed = restrictions if isinstance(restrictions, list | tuple) else [restrictions]
    stored = Cache(cache, space, described.identity())
    with farm_at(where) as farm:
        tuning = Tuning(described, Kernel(farm, hardware_of(where, device)), stored)
        rules = [space.restriction(one) for one in listed if one is not None]
        tuning.describe(rules, None if verify else answer, atol, iterations)
        tuning.search(strategy, strategy_options or {}, seed or 0, progress=not quiet)
        if verify:
            tuning.verify(reports.judge_with(verify, answer, atol))
        results = tuning.finish(metrics or {})
        by_time = objective in (None, "time") and not objective_higher_is_better
        best = (
            tuning.winner
            if by_time
            else reports.best_of(results, objective or "time", objective_higher_is_better)
        )
        tuning.kernel.set_label(tuning.tuned, space.configuration(best), best["time"])
    if not quiet:
        reports.show(
            tuning.tuned, results, best, [*space.values, "time", *(metrics or {})], verbose
        )
    return results, {
        **{name: tuning.tuned[name] for name in ("device_name", "target", "emulated", "label")},
        **{f"total_{name}": sum(one.get(name, 0) for one in results) for name in reports.TIMINGS},
        "iterations": iterations,
        "compiler_options": compiler_options,
        "execution_time": 1e3 * (time.monotonic() - started),
        "best_config": best,
        "header": tuning.kernel.header(space.configuration(best)),
    }


def run_kernel(
    kernel_name: str,
    kernel_source: Source | Sequence[Source],
    problem_size: Any,
    arguments: Sequence[Any],
    params: Mapping[str, Any],
    grid_div_x: Any = None,
    grid_div_y: Any = None,
    grid_div_z: Any = None,
    lang: str | None = None,
    device: int | str = 0,
    platform: int = 0,
    smem_args: Mapping[str, Any] | None = None,
    cmem_args: Mapping[str, Any] | None = None,
    texmem_args: None = None,
    compiler: str | None = None,
    compiler_options: Sequence[str] | None = None,
    defines: Mapping[str, Any] | None = None,
    block_size_names: Sequence[str] | None = None,
    quiet: bool = False,
    log: object = None,
    **where: Unpack[Where],
) -> list[Any]:
    """Runs one configuration once, and returns the arguments as it leaves them."""
    refuse(texmem_args=texmem_args)
    params = {name: value for name, value in params.items() if name.isidentifier()}
    space = Space({name: [value] for name, value in params.items() if name not in reports.FIELDS})
    described = Description(
        *(kernel_name, kernel_source, problem_size, arguments, space),
        *((grid_div_x, grid_div_y, grid_div_z), lang, smem_args, cmem_args),
        *(compiler, compiler_options, defines, block_size_names),
    )
    with farm_at(where) as farm:
        kernel = Kernel(farm, hardware_of(where, device))
        described.give_to(kernel)
        ((failure, outputs),) = kernel.run([space.configuration(params)])
    if failure:
        raise Error(f"{kernel_name}: {failure}")
    return reports.outputs_of(outputs, described.arguments)


def best_configuration(
    kernel_name: str, problem_size: int | Sequence[int], device: str = "", **where: Unpack[Where]
) -> dict[str, Any] | None:
    """The last tuning's best for a kernel of that name and size. For CUDA, give a target."""
    label = re.sub(r"[\s,]", "", f"{kernel_name}@{size_text(np.atleast_1d(problem_size))}")
    with farm_at(where) as farm:
        hardware = settings.hardware(hardware_of(where, device))
        text = engine().best_configuration(farm.handle, label, hardware)
    return None if text is None else reports.parse_configuration(text)
