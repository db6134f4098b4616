from collections.abc import Sequence
from typing import Any

from tvm.ir.utils import derived_object
from tvm.s_tir.meta_schedule.runner import PyRunner, PyRunnerFuture, RunnerResult

from tunefarm.errors import InputError
from tunefarm.farm import Farm
from tunefarm.settings import PathLike
from tunefarm.tvm.artifact import Artifact, Signature, signature_of, tensors_in, tensors_of
from tunefarm.tvm.database import modules_in_tuning
from tunefarm.tvm.farms import shared_farm
from tunefarm.tvm.workload import Outputs, Workload, agree

VOTERS = 5


@derived_object
class Finished(PyRunnerFuture):
    def __init__(self, result: dict[str, Any]) -> None:
        super().__init__()
        self.found = result

    def done(self) -> bool:
        return True

    def result(self) -> Any:
        if "times" in self.found:
            return RunnerResult([ms / 1e3 for ms in self.found["times"]], None)
        return RunnerResult(None, f"tunefarm: {self.found['outcome']}: {self.found['reason']}")


@derived_object
class Runner(PyRunner):
    """Has a farm check and time MetaSchedule's candidates, each batch as one job.

    The right outputs are those of the unscheduled workload, which it gets from a tunefarm Database.
    Without one, they are what most of a batch agree on.
    """

    def __init__(
        self,
        farm: Farm | str | None = None,
        key: PathLike | None = None,
        *,
        state: PathLike | None = None,
        target: str | None = None,
        threads: int | None = None,
        device: str | None = None,
    ) -> None:
        super().__init__()
        self.farm = shared_farm(farm, key, state)
        options = {"target": target, "threads": threads, "device": device}
        self.options = {name: value for name, value in options.items() if value is not None}
        self.workloads: dict[tuple[Signature, frozenset[int]], Workload] = {}
        self.unscheduled: dict[Any, Artifact] = {}
        self.elected: dict[Signature, list[Artifact]] = {}

    def run(self, runner_inputs: Sequence[Any]) -> list[Any]:
        results: dict[int, dict[str, Any]] = {}
        batches: dict[Signature, dict[int, Artifact]] = {}
        for place, given in enumerate(runner_inputs):
            if given.device_type not in ("cpu", "llvm"):
                raise InputError(f"tunefarm runs TVM's code on CPUs, not on {given.device_type}")
            try:
                artifact = Artifact.read(given.artifact_path, tensors_in(given.args_info))
                batches.setdefault(signature_of(artifact.tensors), {})[place] = artifact
            except InputError as error:
                results[place] = {"outcome": "build_failed", "reason": error}
        for signature, batch in batches.items():
            results |= zip(batch, self.judge(signature, list(batch.values())), strict=True)
        return [Finished(results[place]) for place in range(len(results))]

    def judge(self, signature: Signature, batch: list[Artifact]) -> list[dict[str, Any]]:
        written = self.written_with(signature)
        references = written or self.elected.setdefault(signature, [])
        layouts = zip(*(artifact.tensors for artifact in (*references, *batch)), strict=True)
        even = frozenset(place for place, shapes in enumerate(layouts) if len(set(shapes)) > 1)
        if (signature, even) not in self.workloads:
            self.workloads[signature, even] = Workload(self.farm, self.options, signature, even)
        workload = self.workloads[signature, even]
        answers = (
            workload.answers(written[0])
            if len(written) == 1
            else vote(workload, references, batch, may_elect=not written)
        )
        if answers is None:
            return [{"outcome": "crashed", "reason": "no reference for it runs"}] * len(batch)
        return workload.tune(batch, answers)

    def written_with(self, signature: Signature) -> list[Artifact]:
        modules = [mod for mod in modules_in_tuning() if signature_of(tensors_of(mod)) == signature]
        for mod in modules:
            if mod not in self.unscheduled:
                self.unscheduled[mod] = Artifact.unscheduled(mod)
        return list(dict.fromkeys(self.unscheduled[mod] for mod in modules))


def vote(
    workload: Workload, references: list[Artifact], batch: list[Artifact], may_elect: bool
) -> Outputs | None:
    """The answers of the reference that a few of the batch agree with most. If they agree with
    none, but most do with each other, they are of a new workload, and one becomes its reference."""
    voters = list(dict.fromkeys(batch))
    voters = voters[:: max(len(voters) // VOTERS, 1)][:VOTERS]
    ballots = workload.outputs(voters)

    def votes_for(answers: Outputs | None) -> int:
        return sum(agree(ballot, answers) for ballot in ballots)

    known = max(map(workload.answers, references), key=votes_for, default=None)
    leader = max(range(len(voters)), key=lambda place: votes_for(ballots[place]))
    has_majority = votes_for(ballots[leader]) > max(len(voters) / 2, 1)
    if may_elect and votes_for(known) == 0 and (has_majority or known is None):
        references.append(voters[leader])
        known = workload.known[voters[leader]] = ballots[leader]
    return known
