"""How much one coordinator and one PostgreSQL can take: trials a second, and lookups.

Everything runs on this machine, so the simulated workers compete with what they load.
"""

import argparse
import contextlib
import json
import statistics
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

import psutil

from bench import models
from bench.cluster import Postgres, crowd_in, fetch, free_port, metrics_at, wait_for
from bench.harness import BUILD, alternate, ratio_text, tunefarm

LOAD = BUILD / "bench" / "farm_load"
MODELS = ("resnet18", "resnet50", "mobilenet_v2", "vit_tiny")
QUICK = 0.04
TARGET = ("--target", "x86-64-v3", "--threads")


class Farm:
    def __init__(self, stack: contextlib.ExitStack, *, search: bool) -> None:
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.crowd = stack.enter_context(crowd_in(self.folder))
        self.database = Postgres(self.crowd)
        self.keys = self.folder / "keys"
        tunefarm("keygen", "--new-farm", "-o", self.keys)
        self.endpoint = f"tcp://127.0.0.1:{free_port()}"
        self.flags = ("--farm", self.endpoint, "--key", self.keys / "admin.key")
        self.port, self.http = free_port(), f"127.0.0.1:{free_port()}"
        url, metrics = self.database.url, f"127.0.0.1:{self.port}"
        real = (
            *("tunefarm-coordinator", "--db", url, "--listen", self.endpoint, "--timing-lock", ""),
            *(
                "--farm-key",
                self.keys / "coordinator.key",
                "--metrics",
                metrics,
                "--http",
                self.http,
            ),
        )
        command = real if search else (LOAD, "coordinator", url, self.endpoint, self.keys, metrics)
        self.coordinator = psutil.Process(self.crowd.start("coordinator", *command).pid)
        wait_for(lambda: self.metric("leader"), "the coordinator")

    def metric(self, name: str) -> float:
        found = metrics_at(self.port).items()
        return sum(value for key, value in found if key.split("{")[0] == f"tunefarm_{name}")

    def add_simulated_workers(self, count: int, seconds: float = QUICK) -> list[psutil.Process]:
        """Each takes so many `seconds` for an item. A process has sockets for a few thousand."""
        processes = []
        for first in range(0, count, 2000):
            more = min(2000, count - first)
            command = (LOAD, "workers", self.endpoint, self.keys, more, seconds)
            processes.append(psutil.Process(self.crowd.start(f"workers{first}", *command).pid))
            wait_for(lambda n=first + more: self.metric("workers") == n, "the workers")  # type: ignore[misc]
        return processes

    def busy_seconds(self, workers: list[psutil.Process]) -> Counter[str]:
        """Hundredths of a second that each part has run for."""
        parts: Counter[str] = Counter()
        for thread in self.coordinator.threads():
            name = Path(f"/proc/{thread.id}/comm").read_text().strip()
            name = "socket loop" if thread.id == self.coordinator.pid else name
            name = "ZeroMQ and CURVE" if name.startswith("ZMQ") else name
            parts[name] += round(100 * (thread.user_time + thread.system_time))
        # The threads that have ended helped the search.
        parts["searching"] += round(100 * sum(self.coordinator.cpu_times()[:2])) - parts.total()
        for server in psutil.Process(self.database.process.pid).children():
            with contextlib.suppress(psutil.NoSuchProcess):
                parts["PostgreSQL"] += round(100 * sum(server.cpu_times()[:2]))
        parts["simulated workers"] = round(100 * sum(sum(one.cpu_times()[:2]) for one in workers))
        return parts


@contextlib.contextmanager
def farm_of(*, search: bool) -> Iterator[Farm]:
    with contextlib.ExitStack() as stack:
        yield Farm(stack, search=search)


def watch(farm: Farm, workers: list[psutil.Process], seconds: float) -> tuple[float, Counter[str]]:
    """Prints the rate and the memory six times. Returns the whole rate, and who was busy."""
    busy, marks = farm.busy_seconds(workers), [(time.monotonic(), farm.metric("trials_total"))]
    for _ in range(6):
        time.sleep(seconds / 6)
        marks.append((time.monotonic(), farm.metric("trials_total")))
        rate = (marks[-1][1] - marks[-2][1]) / (marks[-1][0] - marks[-2][0])
        memory = farm.coordinator.memory_info().rss / 2**20
        print(f"  {marks[-1][1]:9,.0f} trials {rate:7,.0f} a second {memory:6.0f} MiB", flush=True)
    busy = farm.busy_seconds(workers) - busy
    trials, elapsed = marks[-1][1] - marks[0][1], marks[-1][0] - marks[0][0]
    if int(farm.database.query("select count(*) from trials")[0]) < marks[-1][1]:
        raise RuntimeError("the database lacks trials that the metrics count")
    lost = farm.metric("leases_lost_total")
    print(f"  {trials / elapsed:,.0f} trials a second; {lost:.0f} leases lost")
    costs = Counter({part: round(1e4 * used / trials) for part, used in busy.items()})
    print(
        "  microseconds of a core for each:", ", ".join(f"{p} {c}" for p, c in costs.most_common(6))
    )
    return trials / elapsed, costs


def recording(model: Path, workers: int, seconds: float) -> None:
    print(f"{workers:,} simulated workers, and candidates that cost no search:")
    with farm_of(search=False) as farm:
        load = farm.add_simulated_workers(workers)
        tunefarm("tune", model, *TARGET, 4, "--trials", 10**9, "--detach", *farm.flags)
        wait_for(lambda: farm.metric("trials_total") > 10_000, "the farm to warm up")
        rate, _ = watch(farm, load, seconds)
        tunefarm("cancel", 1, *farm.flags)
        for process in load:
            process.kill()
        farm.database.query("create table copied (like trials including all)")
        started = time.monotonic()
        farm.database.query("insert into copied select * from trials limit 50000")
        alone = int(farm.database.query("select count(*) from copied")[0]) / (
            time.monotonic() - started
        )
        print(
            f"  that is {rate / alone:.2f} of the rate at which PostgreSQL alone copies such rows"
        )


def searching(paths: list[Path], workers: int, seconds: float) -> tuple[float, Counter[str]]:
    print(f"{workers:,} workers that take {seconds} s for an item,", end=" ")
    print(f"and the real search on {len(paths)} models at 1 to 4 threads:")
    with farm_of(search=True) as farm:
        load = farm.add_simulated_workers(workers, seconds)
        for path in paths:
            for threads in range(1, 5):
                tunefarm("tune", path, *TARGET, threads, "--trials", 10**9, "--detach", *farm.flags)
        wait_for(lambda: farm.metric("jobs_running") == 4 * len(paths), "the jobs to open")
        wait_for(lambda: farm.metric("trials_total") > min(workers, 5000), "a start", 300)
        time.sleep(3 * seconds)
        rate, costs = watch(farm, load, 18 + 2 * seconds)
        print(f"  the workers are {2 * seconds * rate / workers:.0%} busy")
        return rate, costs


def worker_seconds(model: Path) -> float:
    """What one trial takes a real builder and a real measure worker together."""
    with farm_of(search=True) as farm:
        for role in ("builder", "measure"):
            key = ("--key", farm.keys / f"{role}.key", "--metrics", "off")
            farm.crowd.start(role, f"tunefarm-{role}", "--farm", farm.endpoint, *key)
        tunefarm("tune", model, "--budget", "20s", *farm.flags)
        build, measure = (farm.metric(f"{step}_seconds_sum") for step in ("build", "measure"))
        trials = farm.metric("trials_total")
    print(
        f"Real workers take {1e3 * build / trials:.0f} ms to build a trial of {model.name},", end=""
    )
    print(f" and {1e3 * measure / trials:.0f} ms to check and time it.")
    return (build + measure) / trials


def limits(paths: list[Path], workers: int) -> None:
    rate, costs = searching(paths, workers, QUICK)
    seconds = worker_seconds(paths[0])
    del costs["simulated workers"]
    print(f"So here one coordinator keeps {rate * seconds:,.0f} of them busy,", end=" ")
    print(f"and 10,000 would take {1e4 / seconds * costs.total() / 1e6:.0f} cores of work.")
    del costs["searching"]
    part, cost = costs.most_common(1)[0]
    print(f"Only the search spreads over cores. '{part}' would give out first,", end=" ")
    print(f"at {1e6 / cost:,.0f} trials a second, or {1e6 / cost * seconds:,.0f} workers.")


def lookup_among(stack: contextlib.ExitStack, model: Path, trials: int) -> Callable[[], object]:
    """Beside the model's own, there is a task and a winner for every hundred trials."""
    farm = Farm(stack, search=True)
    (load,) = farm.add_simulated_workers(20)
    job = tunefarm("tune", model, *TARGET, 4, "--trials", 200, *farm.flags)
    load.kill()
    farm.database.query(
        Path(__file__).with_name("fill_trials.sql").read_text().format(trials=trials)
    )
    request = {"target": "x86-64-v3 threads=4", "keys": [task["key"] for task in job["tasks"]]}

    def look_up() -> None:
        answer = json.loads(
            fetch(f"http://{farm.http}/api/v1/lookup", json.dumps(request).encode())[1]
        )
        if {task["source"] for task in answer["tasks"]} != {"tuned"}:
            raise RuntimeError("the lookup missed")

    print(f"  {farm.database.query('select count(*) from trials')[0]} trials are stored")
    return look_up


def lookups(model: Path) -> None:
    print(f"Looking up all of {model.name} over HTTP:")
    with contextlib.ExitStack() as stack:
        rivals = {f"{count:,}": lookup_among(stack, model, count) for count in (1000, 1_000_000)}
        few, many = alternate(rivals, 50).values()
    times = " and ".join(f"{statistics.median(ms):.2f} ms" for ms in (few, many))
    print(f"  {times}; the second over the first is {ratio_text(many, few)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=1000, help="of the first two parts")
    parser.add_argument("--seconds", type=float, default=120, help="of the first part")
    parser.add_argument("--item", type=float, default=3, help="seconds, for 10,000 workers")
    parser.add_argument("--only", choices=["recording", "searching", "crowd", "lookups"])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        paths = [models.write(name, Path(folder)) for name in MODELS]
        parts: dict[str, Callable[[], object]] = {
            "recording": lambda: recording(paths[0], arguments.workers, arguments.seconds),
            "searching": lambda: limits(paths, arguments.workers),
            "crowd": lambda: searching(paths, 10_000, arguments.item),
            "lookups": lambda: lookups(paths[1]),
        }
        for name in [arguments.only] if arguments.only else parts:
            parts[name]()


if __name__ == "__main__":
    main()
