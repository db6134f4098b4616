"""What counts as tuned, and that tuning is neither lost nor believed blindly."""

import fcntl
import itertools
import re

from bench.models import Net
from tests.cli.lasting import LastingFarm, product

EMPTY_SCHEDULE = (r"(    \| schedule 1\n)(    \| .*\n)+", r"\1")
FALSE_TIME = (r"best_ms .*", "best_ms 0.00001")


def sources(result):
    return [task["source"] for task in result["tasks"]]


def edit_export(workspace, *changes):
    """Exports every winner to winners.txt, with these patterns replaced."""
    workspace.run("export", "-o", "winners.txt")
    text = (workspace.folder / "winners.txt").read_text()
    for pattern, replacement in changes:
        text, count = re.subn(pattern, replacement, text)
        assert count > 0
    (workspace.folder / "winners.txt").write_text(text)


def test_the_nearest_winner_serves_other_threads_and_ranges(workspace):
    net = Net({"image": ["batch", 64, 16, 16]})
    conv = net.node("Conv", "image", net.weight(64, 64, 3, 3, scale=0.05), pads=[1] * 4)
    model = workspace.save(net.model(net.node("GlobalAveragePool", net.node("Relu", conv))))
    workspace.run("tune", model, "--threads", 1, "--dim=batch=1..3", "--trials", 14)
    edit_export(workspace, (r"default_ms .*", "default_ms 2"), (r"best_ms .*", "best_ms 1"))
    for flags in (
        ("--threads", 2, "--dim=batch=1..3"),
        ("--threads", 1, "--dim=batch=2..4"),
        ("--threads", 1, "--dim=batch=2", "--schedules=winners.txt"),
    ):
        tasks = workspace.json("compile", model, "-o", "m.so", *flags)["tasks"]
        used = max(tasks, key=lambda task: task["flops"])
        has_lost_its_race = "times the default's time" in used["note"]
        assert used["source"] == ("default" if has_lost_its_race else "nearest"), used["note"]
        assert used["checked"]
        assert "threads=1" in used["note"]
    assert set(sources(workspace.json("compile", model, "-o", "m.so", *flags, "--no-nearest"))) == {
        "default"
    }


def test_the_nearest_winner_gives_way_to_a_faster_default(workspace):
    model = workspace.save(product(256))
    workspace.run("tune", model, "--threads", 1, "--trials", 2)
    edit_export(workspace, EMPTY_SCHEDULE, FALSE_TIME, ("decisions .*", "decisions"))
    flags = ("--schedules", "winners.txt", "--target=native", "--threads", 2)
    [task] = workspace.json("compile", model, "-o", "m.so", *flags)["tasks"]
    assert task["source"] == "default"
    assert "would overwrite" in workspace.run("compile", model, "-o", flags[1], *flags, status=2)
    assert re.search(r"the nearest, from .* times the default's time", task["note"])


def test_timing_only_the_defaults_tunes_nothing_and_says_what_would(workspace, cnn):
    tune = workspace.start("tune", cnn, "--trials", 4, "-o", "m.so")
    log = tune.communicate()[1]
    assert "0 tasks tuned, 4 on defaults" in log
    assert "only its default was timed" in workspace.run(
        "compile", cnn, "-o", "m.so", "--strict", status=1
    )
    assert workspace.json("export", "-o", "none.txt")["winners"] == 0

    advice = re.search(r"4 of 4 tasks are not tuned.* about (\d+) trials would do", log)[1]
    job = workspace.json("tune", cnn, "--trials", advice)
    assert (job["note"], {task["tuned"] for task in job["tasks"]}) == ("", {True})
    workspace.run("compile", cnn, "-o", "m.so", "--strict")


def test_a_job_mends_an_import_with_a_false_time_and_an_admin_can_forget_one(workspace):
    model = workspace.save(product(256))
    workspace.run("tune", model, "--trials", 3)
    edit_export(workspace, EMPTY_SCHEDULE, FALSE_TIME)
    farm = LastingFarm(workspace)

    def stored():
        return farm.json("best", model)["tasks"][0]

    assert farm.json("import", "winners.txt", key="admin")["imported"] == 1
    [task] = farm.json("tune", model, "--trials", 4)["tasks"]
    assert "imported winner took" in task["note"]
    assert task["trials"] >= 4
    assert "vectorize" in stored()["schedule"]
    assert stored()["best_ms"] > 0.001

    assert farm.json("import", "winners.txt", key="admin")["imported"] == 1
    assert "it takes admin" in farm.run("forget", model, status=2)
    assert "say whose" in farm.run("forget", key="admin", status=2)
    assert farm.json("forget", "--task", task["key"][:8], key="admin")["forgotten"] == 1
    assert stored()["source"] == "default"
    assert farm.json("forget", model, key="admin") == {"forgotten": 0, "plans": 1}
    assert "no such winner" in farm.run("forget", model, key="admin", status=2)


def test_timings_without_the_lock_decide_no_winner(workspace):
    model = workspace.save(product(256))
    lock = workspace.folder / "timing.lock"
    workspace.environment["TUNEFARM_TIMING_LOCK"] = str(lock)
    with lock.open("w") as held:
        fcntl.flock(held, fcntl.LOCK_SH)
        job = workspace.json("tune", model, "--trials", 6)
    assert "6 timings did not count" in job["note"]
    assert sources(workspace.json("best", model)) == ["default"]
    assert workspace.json("tune", model, "--trials", 3)["trials"] == 3
    assert sources(workspace.json("best", model)) == ["tuned"]


def test_a_lock_that_cannot_be_opened_is_refused_before_the_budget_is_spent(workspace):
    workspace.environment["TUNEFARM_TIMING_LOCK"] = "absent/lock"
    complaint = workspace.run("tune", workspace.save(product(8)), "--budget", "1h", status=2)
    assert "cannot open the timing lock absent/lock: No such file" in complaint


def test_a_model_with_more_tasks_than_one_request_may_name_finds_its_winners(workspace):
    def products_around(count):
        net = Net({"x": [24, 64], "line": [count + 1]})
        first, last = (net.node("MatMul", "x", net.weight(64, width)) for width in (8, 16))
        ends = [net.integers(i) for i in range(count + 1)]
        parts = [net.node("Slice", "line", *pair) for pair in itertools.pairwise(ends)]
        return workspace.save(net.model(first, *parts, last))

    workspace.run("tune", products_around(0), "--trials", 6)
    model = products_around(10_010)
    assert len(workspace.json("tasks", model)["tasks"]) > 10_000
    assert workspace.json("export", model, "-o", "winners.txt")["winners"] == 2
