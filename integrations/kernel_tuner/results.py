"""What happens to a job's results on the way to the caller: checks, metrics and printing."""

import ast
import inspect
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from tunefarm.kernel import Array, Kernel, as_array
from tunefarm.kernel_tuner.cache import Result, has_time
from tunefarm.kernel_tuner.space import Space, plain, substituted

Metrics = Mapping[str, str | Callable[[Result], Any]]

RUNS_AT_ONCE = 4
TIMINGS = ("compile_time", "verification_time", "benchmark_time", "strategy_time", "framework_time")
FIELDS = {"time", "times", "timestamp", *TIMINGS}
HIGHER_IS_BETTER = {"fitness", "gflop/s", "tflop/s", "gb/s", "tb/s", "gflops/w", "gflop/j"}


def results_of(tuned: Mapping[str, Any], most: int | None) -> list[Result]:
    """Of up to `most` trials, the winner comes first, then the job's own, and then the fastest."""
    entries = list(tuned["cache"].values())

    def rank(place: int) -> tuple[bool, bool, float]:
        time = entries[place]["time"] if has_time(entries[place]) else float("inf")
        return place != tuned["winner"], not tuned["own"][place], time

    return [entries[place] for place in sorted(sorted(range(len(entries)), key=rank)[:most])]


def in_order(results: list[Result], space: Space) -> list[Result]:
    """That of the product of the parameters' values."""
    places = [{value: i for i, value in enumerate(values)} for values in space.values.values()]
    return sorted(results, key=lambda one: list(map(dict.get, places, space.configuration(one))))


def verify_each(
    results: Iterable[Result],
    kernel: Kernel,
    space: Space,
    arguments: Sequence[Any],
    is_right: Callable[[list[Array]], bool],
) -> None:
    """Runs each again for its outputs, and marks those that are not right."""
    waiting = filter(has_time, results)
    while batch := list(itertools.islice(waiting, RUNS_AT_ONCE)):
        runs = kernel.run(map(space.configuration, batch))
        for result, (failure, outputs) in zip(batch, runs, strict=True):
            if failure or not is_right(outputs_of(outputs, arguments)):
                del result["times"]
                result["time"] = result["__error__"] = "RuntimeFailedConfig"
                result |= {"outcome": "wrong", "reason": failure or "verify rejects its output"}


def outputs_of(outputs: Sequence[bytes | None], arguments: Sequence[Any]) -> list[Any]:
    return [
        as_array(output, given) if given.ndim > 0 or output else given
        for output, given in zip(outputs, arguments, strict=False)
    ]


def judge_with(verify: Any, answer: Sequence[Any] | None, atol: float) -> Callable[[Any], bool]:
    """`verify` gets the outputs that have answers, and `atol` if it takes that."""
    tolerance = {"atol": atol} if "atol" in inspect.signature(verify).parameters else {}

    def is_right(outputs: list[Array]) -> bool:
        asked = zip(outputs, outputs if answer is None else answer, strict=True)
        return bool(verify(answer, [a if b is not None else None for a, b in asked], **tolerance))

    return is_right


def finish(result: Result, space: Space, metrics: Metrics) -> None:
    """Gives it the user's own values, and its metrics. A metric is the caller's own Python."""
    result |= {name: values[plain(result[name])] for name, values in space.values.items()}
    for name, metric in metrics.items() if has_time(result) else ():
        result[name] = metric(result) if callable(metric) else eval(substituted(metric, result))


def best_of(results: list[Result], objective: str, is_higher_better: bool | None) -> Result:
    is_higher = (
        objective.lower() in HIGHER_IS_BETTER if is_higher_better is None else is_higher_better
    )
    return (max if is_higher else min)(filter(has_time, results), key=lambda one: one[objective])


def line_for(result: Result, names: Iterable[str]) -> str:
    def shown(name: str) -> str:
        value = result[name]
        text = f"{value:.3f}" if isinstance(value, float) else str(value)
        return f"{name}={text}{'ms' if name == 'time' and has_time(result) else ''}"

    return ", ".join(shown(name) for name in names if name in result)


def show(
    tuned: Mapping[str, Any], results: list[Result], best: Result, names: list[str], verbose: bool
) -> None:
    print(f"Using: {tuned['device_name']}")
    for result in results:
        print(line_for(result, [*names, "outcome"]))
        if verbose and "reason" in result:
            print(f"  {result['reason']}")
    print(f"best performing configuration:\n{line_for(best, names)}")
    if tuned["emulated"]:
        print("These times are emulated, and say nothing about a GPU.")


def parse_configuration(text: str) -> dict[str, Any]:
    pairs = (line.split(" = ", 1) for line in text.split("\n")[1:-1])
    return {name: ast.literal_eval(value) for name, value in pairs}
