"""One call of tune_kernel, step by step."""

import difflib
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tunefarm.errors import Error, InputError
from tunefarm.kernel import Array, Kernel
from tunefarm.kernel_tuner import results as reports
from tunefarm.kernel_tuner.cache import Cache, Result, has_time
from tunefarm.kernel_tuner.description import Description

USUAL_TRIALS = 100
SIMPLE_STRATEGIES = ("brute_force", "random_sample")


def limits_for(strategy: object, options: Mapping[str, Any], count: int | None) -> dict[str, Any]:
    """Any strategy but brute force and random sampling is the farm's own search."""
    if isinstance(strategy, str) and strategy not in SIMPLE_STRATEGIES:
        for meant in difflib.get_close_matches(strategy, SIMPLE_STRATEGIES, 1, 0.7):
            raise InputError(f"there is no strategy {strategy!r}; did you mean {meant!r}?")
    trials = options.get("max_fevals")
    if strategy == "random_sample" and (trials is None or "fraction" in options):
        share = math.ceil(options.get("fraction", 0.1) * (count or 10**9))
        trials = min(share, trials or share)
    elif strategy not in (None, "brute_force") and "time_limit" not in options:
        trials = trials or USUAL_TRIALS
    limits = {"trials": trials and int(trials), "budget": options.get("time_limit")}
    return {name: limit for name, limit in limits.items() if limit is not None} | {
        "no_learning": strategy == "random_sample"
    }


class Tuning:
    def __init__(self, described: Description, kernel: Kernel, cache: Cache) -> None:
        self.described, self.kernel, self.cache = described, kernel, cache
        self.space = described.space
        self.cached: list[Result] = []
        self.results: list[Result] = []
        self.tuned: dict[str, Any] = {}
        self.winner: Result = {}

    def describe(
        self, rules: list[str], answer: Sequence[Any] | None, atol: float, iterations: int
    ) -> None:
        """What the cache has is not tried again, but for its fastest, which the rest must beat."""
        self.described.give_to(self.kernel, rules, answer, atol, iterations)
        self.cached = [
            result
            for result in self.cache.results()
            if self.kernel.allows(self.space.configuration(result))
        ]
        if any(map(has_time, self.cached)):
            self.cached.remove(reports.best_of(self.cached, "time", False))
            if self.cached:
                rules = [*rules, self.cache.restriction(self.cached)]
                self.described.give_to(self.kernel, rules, answer, atol, iterations)
        else:
            self.cached = []

    def search(
        self, strategy: object, options: Mapping[str, Any], seed: int, progress: bool
    ) -> None:
        limits = limits_for(strategy, options, self.kernel.count())
        self.tuned = self.kernel.tune(progress, seed=seed, **limits)
        self.results = reports.results_of(self.tuned, limits.get("trials")) + self.cached
        if strategy in (None, "brute_force"):
            self.results = reports.in_order(self.results, self.space)
        if self.tuned["winner"] is None:
            raise Error(
                f"{self.described.kernel_name}: {self.tuned['note'] or 'nothing was timed'}"
            )
        self.winner = list(self.tuned["cache"].values())[self.tuned["winner"]]

    def verify(self, is_right: Callable[[list[Array]], bool]) -> None:
        arguments = self.described.arguments
        fresh = [result for result in self.results if result not in self.cached]
        reports.verify_each(fresh, self.kernel, self.space, arguments, is_right)
        if has_time(self.winner):
            return
        if not any(map(has_time, self.results)):
            raise Error(f"{self.described.kernel_name}: verify rejects every configuration")
        self.winner = reports.best_of(self.results, "time", False)

    def finish(self, metrics: reports.Metrics) -> list[Result]:
        for result in self.results:
            reports.finish(result, self.space, metrics)
        self.cache.save(self.tuned, self.results)
        return self.results
