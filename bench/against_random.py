"""Tunes models of the zoo with the search, and with points drawn uniformly from the same spaces.

Both start from the defaults. The figures are the jobs' own sums of their tasks' times.
"""

import argparse
import shutil
import statistics
import tempfile
from dataclasses import dataclass
from pathlib import Path

from bench.harness import BUILD, TUNEFARM, tunefarm
from bench.plot import Curve, plot
from bench.zoo import ZOO


@dataclass(frozen=True)
class Run:
    curve: Curve
    trials_a_second: float

    def share_at(self, seconds: float) -> float:
        return min((share for at, share in self.curve if at <= seconds), default=1)


def random_tunefarm() -> Path:
    """A copy of the programs, with the other coordinator."""
    folder = shutil.copytree(TUNEFARM.parent, BUILD / "random", dirs_exist_ok=True)
    shutil.copy(BUILD / "bench/random_coordinator", folder / "tunefarm-coordinator")
    return folder / "tunefarm"


def run(program: Path, name: str, threads: int, seconds: int) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        model, dims = ZOO[name].write(Path(folder))
        state = ("--state", Path(folder) / "state")
        limits = ("--budget", f"{seconds}s", "--trials", 10**6, "--threads", threads)
        flags = (*(f"--dim={dim}" for dim in dims), *state, *limits)
        tuned = tunefarm("tune", model, *flags, program=program)
        job = tunefarm("watch", 1, *state)
    curve = [(at["seconds"], at["best_ms"] / job["default_ms"]) for at in job["progress"]]
    whole = curve[curve.index(max(curve, key=lambda point: point[1])) :]  # Once all are timed.
    return Run(whole, tuned["trials"] / tuned["seconds"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(ZOO), help=", ".join(ZOO))
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--plot", type=Path, default=BUILD / "tuning.svg")
    arguments = parser.parse_args()
    programs = {"the search": TUNEFARM, "at random": random_tunefarm()}
    runs: dict[str, list[Run]] = {kind: [] for kind in programs}
    for name in arguments.names:
        for kind, program in programs.items():
            runs[kind].append(run(program, name, arguments.threads, arguments.seconds))
        ends = (f"{kind} {done[-1].share_at(arguments.seconds):.3f}" for kind, done in runs.items())
        print(f"{name:24} of the defaults' time: {', '.join(ends)}", flush=True)

    moments = [step / 4 for step in range(4 * arguments.seconds + 1)]
    curves = {
        kind: [(at, statistics.geometric_mean(one.share_at(at) for one in done)) for at in moments]
        for kind, done in runs.items()
    }
    arguments.plot.write_text(plot(curves))
    rates = {
        kind: statistics.geometric_mean(one.trials_a_second for one in done)
        for kind, done in runs.items()
    }
    for kind, curve in curves.items():
        print(f"{kind} ends at {curve[-1][1]:.3f}, with {rates[kind]:.1f} trials a second")
    level = curves["at random"][-1][1]
    if reached := [at for at, share in curves["the search"] if share <= level]:
        share = reached[0] * rates["the search"] / (arguments.seconds * rates["at random"])
        print(f"the search is level after {reached[0]:.1f} s, with about {share:.0%} of the trials")


if __name__ == "__main__":
    main()
