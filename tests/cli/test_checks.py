"""No code enters a library unchecked, where the machine can run it."""

import re

import numpy as np
import pytest

from bench.harness import BUILD
from bench.library import Library
from bench.models import Net
from tests.cli.test_intrinsics import BODY, RELU


def checks(result):
    return {(task["source"], task["checked"]) for task in result["tasks"]}


def test_defaults_are_checked_once_and_only_where_they_can_run(workspace, cnn):
    notebook = workspace.folder / "cache/tunefarm/checks"
    assert checks(workspace.json("compile", cnn, "-o", "m.so")) == {("default", True)}
    findings = notebook.read_text()
    assert findings.count("right") >= 4
    assert workspace.run("compile", cnn, "-o", "m.so").endswith("all checked\n")
    assert notebook.read_text() == findings

    workspace.environment["CUDA_VISIBLE_DEVICES"] = ""
    elsewhere = workspace.json("compile", cnn, "-o", "m.so", "--target", "cuda:sm_80")
    assert checks(elsewhere) == {("default", False)}
    assert "GPU" in elsewhere["tasks"][0]["check_note"]


@pytest.mark.gpu
def test_a_gpus_kernel_is_checked_on_the_gpu(workspace):
    net = Net({"x": ["rows", 24]})
    model = workspace.save(net.model(net.node("Softmax", "x")))
    result = workspace.json("compile", model, "-o", "m.so", "--target=cuda", "--dim=rows=1..40")
    assert checks(result) == {("default", True)}


def test_a_default_that_fails_gives_way_to_plain_loops_and_those_to_an_error(workspace):
    net = Net({"x": [4, 24]})
    flags = ("compile", workspace.save(net.model(net.node("Relu", "x"))), "--target=cuda", "-o")
    faults = workspace.folder / "faults"
    faults.mkdir()
    faults.with_suffix(".spared").write_text("no kernel")
    workspace.environment |= {
        "SABOTAGE": str(faults),
        "LD_LIBRARY_PATH": str(BUILD / "driver"),
        "TUNEFARM_CUDA_DRIVER": str(BUILD / "bin/libtunefarm-sabotage.so"),
        "TUNEFARM_PTXAS": "",
        "TUNEFARM_SANDBOX": "off",  # The saboteur keeps its place in files.
    }
    for name in "123":
        (faults / name).write_text("trap;")
    assert "fails its check" in workspace.run(*flags, "m.so", status=1)
    assert not (workspace.folder / "m.so").exists()
    [task] = workspace.json(*flags, "m.so")["tasks"]
    assert (task["schedule"], task["checked"]) == ("schedule 1\n", True)
    assert "gave way to plain loops" in task["note"]


def test_a_task_that_is_too_big_to_tune_is_still_checked(workspace):
    net = Net({"x": [1 << 13, 13_000]})
    model = workspace.save(net.model(net.node("Relu", "x")))
    assert checks(workspace.json("compile", model, "-o", "m.so")) == {("default", True)}


def test_imported_and_older_winners_and_hand_schedules_are_checked(workspace):
    task = workspace.folder / "p.task"
    task.write_text("task 1\ninput x: float32[9, 70]\ny[i < 9] = sum(k < 70) x[i, k]\noutput y\n")
    workspace.run("tune", task, "--trials", 3)
    workspace.run("export", "-o", "new.txt")
    exported = (workspace.folder / "new.txt").read_text()
    (workspace.folder / "old.txt").write_text(re.sub(r"generator \d+", "generator 1", exported))
    assert checks(workspace.json("best", task)) == {("tuned", True)}
    for file in ("new.txt", "old.txt"):
        workspace.run("import", file, "--state", "other")
        for source in (("--state", "other"), ("--schedules", file)):
            assert checks(workspace.json("best", task, *source)) == {("tuned", False)}
            compiled = workspace.json("compile", task, "-o", "m.so", "--strict", *source)
            assert checks(compiled) == {("tuned", True)}

    task.with_suffix(".schedule").write_text("schedule 1\nreorder k i\n")
    assert checks(workspace.json("compile", task, "-o", "m.so")) == {("hand", True)}


@pytest.mark.parametrize("fault", ["out[i] = in[i];", "out[i + (1 << 28)] = 0;"])
def test_a_stored_winner_that_fails_its_check_is_dropped(workspace, fault):
    """Its routine is wrong, and an import is the only way for it to have won."""
    task = workspace.folder / "relu.task"
    task.write_text(RELU.replace(BODY, fault))
    [listed] = workspace.json("tasks", task)["tasks"]
    explained = workspace.json("explain", task, "--threads", 1)
    lines = ["tunefarm-schedules 1", "extraction 4", f"key {listed['key']}"]
    lines += [f"| {line}" for line in listed["text"].splitlines()]
    lines += [f"winner {explained['target']} threads=1", "device any", "generator 3"]
    lines += ["default_ms 2", "best_ms 1", "decisions", "| schedule 1"]
    lines += [f"| {step['step']}" for step in explained["steps"][1:]]
    (workspace.folder / "winners.txt").write_text("\n".join([*lines, "end"]))
    workspace.run("import", "winners.txt")

    flags = ("compile", task, "--ignore-schedule", "--threads", 1, "-o", "m.so")
    complaint = workspace.run(*flags, "--schedules", "winners.txt", "--strict", status=1)
    assert "fails its check" in complaint
    assert not (workspace.folder / "m.so").exists()

    [used] = workspace.json(*flags)["tasks"]
    assert (used["source"], used["checked"]) == ("default", True)
    assert "failed its check, and was dropped" in used["note"]
    x = np.random.default_rng(0).standard_normal((128, 128), np.float32)
    np.testing.assert_array_equal(Library(workspace.folder / "m.so").run([x])[0], np.maximum(x, 0))
    assert workspace.json("export", "-o", "left.txt")["winners"] == 0
