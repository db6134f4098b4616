"""MetaSchedule on a real farm. `./dev check-tvm` runs these, since TVM is slow to load."""

import os
import re
import signal
import sys

import pytest
import tvm
from tvm.s_tir.meta_schedule.arg_info import ArgInfo
from tvm.s_tir.meta_schedule.builder.local_builder import default_build, default_export
from tvm.s_tir.meta_schedule.runner import RunnerInput

import tunefarm.tvm
from bench.cluster import wait_for
from tests.cli.lasting import LastingFarm
from tests.conftest import ROOT, query
from tests.tvm.tune_product import TARGET, product


def candidate(mod, split=1):
    schedule = tvm.s_tir.Schedule(mod)
    rows = schedule.get_loops(schedule.get_sblock("compute"))[0]
    schedule.parallel(schedule.split(rows, [None, split])[0])
    path = default_export(default_build(schedule.mod, TARGET, None))
    return RunnerInput(path, "cpu", ArgInfo.from_entry_func(mod))


def errors_of(runner, candidates):
    results = [future.result() for future in runner.run(candidates)]
    assert all(one.error_msg or 1e-6 < float(one.run_secs[0]) < 1 for one in results)
    return [re.sub(r"element.*", "...", str(one.error_msg or "")) for one in results]


WRONG = "tunefarm: wrong: ..."


def test_a_candidate_that_drops_one_term_is_rejected_even_if_most_do(workspace):
    with tunefarm.Farm(state=workspace.state) as farm:
        runner, database = tunefarm.tvm.Runner(farm), tunefarm.tvm.Database(farm)
        database.commit_workload(product())
        batch = [candidate(product(127)), candidate(product(127), 2), candidate(product(), 4)]
        assert errors_of(runner, batch) == [WRONG, WRONG, ""]
        database.commit_workload(product(sign=-1))
        assert errors_of(runner, [candidate(product(sign=-1)), batch[0]]) == ["", WRONG]
        assert errors_of(runner, [candidate(product(), 8)]) == [""]
        database.committed.clear()


def test_without_a_database_most_of_a_batch_decide(workspace):
    with tunefarm.Farm(state=workspace.state) as farm:
        runner = tunefarm.tvm.Runner(farm)
        batch = [candidate(product(127)), *(candidate(product(), split) for split in (2, 4))]
        assert errors_of(runner, [*batch, batch[1]]) == [WRONG, "", "", ""]
        assert errors_of(runner, [candidate(product(127), 2)]) == [WRONG]
        assert errors_of(runner, [candidate(product(sign=-1), n) for n in (1, 2)]) == ["", ""]
        missing = RunnerInput("missing.tar", "cpu", batch[0].args_info)
        assert "missing.tar is not a tar file" in errors_of(runner, [missing])[0]
        with pytest.raises(RuntimeError, match="not on cuda"):
            runner.run([RunnerInput("a.tar", "cuda", [])])


def test_a_tuning_survives_the_death_of_a_worker_and_its_own(workspace):
    farm = LastingFarm(workspace)
    workspace.state = farm.state
    workspace.environment["PYTHONPATH"] = os.pathsep.join([str(ROOT), *sys.path])
    command = ("-m", "tests.tvm.tune_product", farm.endpoint, farm.state / "keys/admin.key", "logs")

    def count(table):
        return int(query(workspace, f"select count(*) from {table}")[0])

    first = workspace.start(*command, 1000, program=sys.executable, stderr=None, stdout=None)
    wait_for(lambda: count("trials") > 0, "the first trial", 200)
    for worker in farm.api("workers")["workers"]:
        os.kill(int(worker["name"].rpartition(":")[2]), signal.SIGKILL)
    wait_for(lambda: count("notes") > 16, "two batches", 200)
    os.killpg(first.pid, signal.SIGKILL)
    first.wait()
    kept = count("notes") - 1
    printed = workspace.run(*command, 8, program=sys.executable)
    assert f"opened with {kept} records" in printed
    assert f"ended with {kept + 8} records, 0 failed" in printed
