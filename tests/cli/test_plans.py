"""A model's plan: stored with its job, exported, and replayed."""

import hashlib

import numpy as np

import tunefarm
from bench.models import Net

HARDWARE = ("--target", "x86-64-v2", "--threads", 1)
PRODUCT = """task 1
input x: float32[16, 32]
constant w: float32[32, 32]
matmul[i < 16, j < 32] = sum(k < 32) x[i, k] * w[k, j]
output matmul
"""
RELU = """task 1
input x: float32[16, 32]
relu[i < 16, j < 32] = max(x[i, j], 0.0)
copy[i < 16, j < 32] = relu[i, j]
output copy
"""


def layer(rows=16, seed=0):
    net = Net({"x": [rows, 32]})
    net.random = np.random.default_rng(seed)
    return net.model(net.node("Relu", net.node("MatMul", "x", net.weight(32, 32))))


def task_lines(workspace, text):
    (workspace.folder / "part.task").write_text(text)
    [task] = workspace.json("tasks", "part.task")["tasks"]
    block = "".join(f"  | {line}\n" for line in task["text"].splitlines())
    return task["key"], f"task {task['key']}\n{block}"


def write_unfused_plan(workspace, model, activation=RELU):
    """As rules that fuse nothing would have made it. Returns its tasks' keys."""
    plan = tunefarm.compile(model, target="x86-64-v2", threads=1, state=workspace.state).plan
    (first, product), (second, relu) = (task_lines(workspace, t) for t in (PRODUCT, activation))
    product += "default_ms 2\nbest_ms 1\ndecisions\n| schedule 1\n| unroll matmul.k\n"
    calls = f"call matmul_2 = {first} (input_0, weight_1)\nstages matmul_2\n"
    calls += f"call copy_4 = {second} (matmul_2)\nstages relu_3 copy_4\n"
    text = f"{plan.partition('on_run')[0]}on_run\n{product}{relu}{calls}end_plan\n"
    (workspace.folder / "unfused.plan").write_text(text)
    return [first, second]


def test_an_export_and_its_compile_need_no_flags_again(workspace):
    model = workspace.save(layer("rows"))
    flags = ("--dim", "rows=1..24", "--no-winograd", *HARDWARE)
    workspace.run("tune", model, "--trials", 12, "-o", "tuned.so", *flags)
    assert workspace.json("export", model, "-o", "m.schedules")["plans"] == 1
    replay = ("compile", model, "--schedules", "m.schedules", "--strict", "-o", "replayed.so")
    compiled = workspace.json(*replay)
    assert (compiled["target"], compiled["threads"]) == ("x86-64-v2", 1)
    tuned, replayed = ((workspace.folder / f).read_bytes() for f in ("tuned.so", "replayed.so"))
    assert tuned == replayed

    workspace.save(layer("rows", seed=1))  # Trained anew, it is the same model to a plan.
    workspace.run(*replay)
    assert tunefarm.load(workspace.folder / "replayed.so").dims == {"rows": (1, 24)}

    workspace.run("tune", model, "--trials", 3, "--dim", "rows=5", *HARDWARE)
    assert workspace.json("export", model, "-o", "m.schedules")["plans"] == 2
    assert workspace.run(*replay, status=2).endswith(
        "choose one:\n  --dim rows=1..24 --no-winograd\n  --dim rows=5\n"
    )
    assert len(workspace.json(*replay, "--dim", "rows=5")["tasks"]) == 1
    assert workspace.json("export", model, "--dim", "rows=5", "-o", "one")["plans"] == 1

    other = ("--state", workspace.folder / "other")
    assert workspace.json("import", "m.schedules", *other)["imported_plans"] == 2
    workspace.run("export", model, "-o", "again.schedules", *other)
    texts = [(workspace.folder / f).read_text() for f in ("m.schedules", "again.schedules")]
    assert texts[0] == texts[1]


def test_a_plan_of_other_rules_is_replayed_and_tuned_further_until_it_is_forgotten(workspace):
    model = workspace.save(layer())
    keys = write_unfused_plan(workspace, model)
    compiled = workspace.json("compile", model, "--schedules", "unfused.plan", "-o", "m.so")
    assert [task["key"] for task in compiled["tasks"]] == keys
    assert compiled["tasks"][0]["schedule"] == "schedule 1\nunroll matmul.k\n"
    assert compiled["gain"] == {"default_ms": 2, "best_ms": 1, "speedup": 2, "whole_model": False}
    assert workspace.error_against_peer(model, "m.so") < 1e-5

    workspace.run("import", "unfused.plan")
    tuned = workspace.json("tune", model, "--trials", 8, "-o", "m.so", *HARDWARE)
    assert [(task["key"], task["tuned"]) for task in tuned["tasks"]] == [(k, True) for k in keys]
    assert workspace.error_against_peer(model, "m.so") < 1e-5
    workspace.run("compile", model, "--strict", "-o", "m.so", *HARDWARE)

    assert workspace.json("forget", model)["forgotten"] == 2
    assert len(workspace.json("best", model, *HARDWARE)["tasks"]) == 1


def test_a_plan_that_is_all_but_the_model_never_makes_a_library(workspace):
    model = workspace.save(layer())
    write_unfused_plan(workspace, model, RELU.replace("0.0", "1e-30"))
    refusal = workspace.refusal(layer(), "--schedules", "unfused.plan")
    assert "the call for copy_4: its task is not what the model computes there" in refusal
    workspace.run("import", "unfused.plan")
    for command in (("compile",), ("tune", "--trials", 6), ("compile",)):
        assert len(workspace.json(*command, model, "-o", "m.so", *HARDWARE)["tasks"]) == 1
        assert workspace.error_against_peer(model, "m.so") < 1e-5


def test_a_plan_is_checked_whole_and_one_of_another_model_is_named(workspace):
    model = workspace.save(layer())
    plan = tunefarm.compile(model, state=workspace.state).plan
    for line, cause in (("rewrites", "no rewrite 'bogus'"), ("stages", "no stage 'bogus'")):
        (workspace.folder / "m.plan").write_text(plan.replace(f"{line} ", f"{line} bogus "))
        assert cause in workspace.refusal(layer(), "--schedules", "m.plan")
    (workspace.folder / "m.plan").write_text(plan)
    other = ("compile", workspace.save(layer(8)), "--schedules", "m.plan", "--strict", "-o", "m.so")
    said = workspace.run(*other, status=1)
    assert "m.plan has plans only for other models" in said


def test_a_job_times_the_forks_of_a_new_model_and_its_plan_keeps_the_outcome(workspace):
    net = Net({"x": [1, 64, 14, 14]})
    model = workspace.save(
        net.model(net.node("Conv", "x", net.weight(64, 1, 7, 7), group=64, pads=[3] * 4))
    )
    tuned = workspace.json("tune", model, "--budget", "12s", "--trials", 12, "--threads", 1)
    keys = [task["key"] for task in tuned["tasks"]]
    assert len(keys) in (1, 3)  # On planes, or between two turns.
    again = workspace.json("tune", model, "--budget", "12s", "--trials", 3, "--threads", 1)
    compiled = workspace.json("compile", model, "--strict", "--threads", 1, "-o", "m.so")
    for later in (again, compiled):
        assert [task["key"] for task in later["tasks"]] == keys
    assert workspace.error_against_peer(model, "m.so") < 1e-5


def test_forgetting_one_model_leaves_the_plan_of_another_that_shares_its_task(workspace):
    net = Net({"x": [16, 32], "other": [16, 32]})
    shared = net.node("Relu", net.node("MatMul", "x", net.weight(32, 32)))
    both = net.model(shared, net.node("Softmax", "other"))
    small, big = workspace.save(layer()), workspace.save(both, "big.onnx")
    for model in (small, big):
        workspace.run("tune", model, "--trials", 6, *HARDWARE)
    assert workspace.json("forget", small)["forgotten"] == 1
    best = workspace.json("best", big, *HARDWARE)
    assert [task["source"] for task in best["tasks"]] == ["default", "tuned"]
    exported = workspace.json("export", "-o", "all.schedules")
    assert (exported["winners"], exported["plans"]) == (1, 1)


def test_a_choice_made_in_the_model_stands_until_the_shared_winner_changes(workspace):
    model = workspace.save(layer())
    tuned = workspace.json("tune", model, "--trials", 2, *HARDWARE)
    [winner] = workspace.json("best", model, *HARDWARE)["tasks"]
    workspace.run("export", model, "-o", "m.schedules")
    export = workspace.folder / "m.schedules"
    winners, plan = export.read_text().split("\nplan 1\n")
    assert tuned["gain"]["speedup"] >= 1
    assert "| schedule 1" not in plan  # A second copy would not count if it were edited.

    def schedule_instead_of(beaten):
        mark = hashlib.blake2b(beaten.encode(), digest_size=16).hexdigest()
        choice = f"default_ms 2\nbest_ms 1\ndecisions\ninstead_of {mark}\n| schedule 1\n"
        own = plan.replace("\ncall ", f"\n{choice}call ")
        export.write_text(f"{winners}\nplan 1\n{own}")
        return workspace.json("best", model, "--schedules", export)["tasks"][0]["schedule"]

    assert schedule_instead_of(winner["schedule"]) == "schedule 1\n"
    assert schedule_instead_of("an earlier winner") == winner["schedule"]
