"""Getting winners out of a farm: the API, the installed library, files, and nearest schedules."""

import json
import re

from tests.cli.lasting import LastingFarm, product
from tests.conftest import build_example


def sources(result):
    return {task["source"] for task in result["tasks"]}


def test_the_api_and_the_installed_library_give_the_shared_winners(workspace, cnn):
    farm = LastingFarm(workspace)
    missed = farm.json("compile", cnn, "-o", "m.so", "--queue-missing", "--budget", "4s")
    assert sources(missed) == {"default"}
    farm.run("watch", missed["queued"])
    best = farm.json("compile", cnn, "-o", "m.so", "--queue-missing", "--strict")
    assert best["queued"] is None

    target = f"{best['target']} threads={best['threads']}"
    keys = [task["key"] for task in best["tasks"]] + ["0" * 32]
    lookup = "api/v1/lookup"
    answer = json.loads(
        farm.fetch(lookup, json.dumps({"target": target, "keys": keys}).encode())[1]
    )
    assert answer == farm.api(f"lookup?target={target.replace(' ', '+')}&keys={','.join(keys)}")
    *found, unknown = answer["tasks"]
    farm.run("export", "-o", "all.txt")  # Without its plan, the model has the shared winners.
    shared = (workspace.folder / "all.txt").read_text().partition("\nplan 1\n")[0]
    (workspace.folder / "all.txt").write_text(shared + "end\n")
    best = workspace.json("best", cnn, "--schedules", "all.txt")
    fields = ("key", "source", "schedule", "device", "default_ms", "best_ms")
    assert [[t[f] for f in fields] for t in found] == [
        [t[f] for f in fields] for t in best["tasks"]
    ]
    assert (unknown["source"], unknown["schedule"]) == ("default", None)
    assert farm.fetch(lookup, b"[" * 100_000)[0] == 400
    assert farm.fetch(lookup, b" " * (2**20 + 1))[0] == 413
    assert farm.fetch(lookup + "?target=native")[0] == 400
    assert farm.fetch("api/v1/jobs", b"{}")[0] == 405
    assert farm.fetch("api/v1/jobs/7")[0] == 404

    example = {"program": build_example(workspace, "lookup")}
    printed = workspace.run(farm.endpoint, farm.access("read-only")[3], target, *keys, **example)
    assert all(task["schedule"] in printed for task in found)
    assert f"{keys[-1]}: default" in printed
    assert "has the role builder" in workspace.run(
        farm.endpoint, farm.access("builder")[3], target, status=1, **example
    )

    # A worker checks the nearest schedule, or else this machine does.
    near = (
        "compile",
        cnn,
        "-o",
        "near.so",
        "--allow-nearest",
        "--target",
        "x86-64-v2",
        "--threads",
        1,
    )
    for key, where in (("client", "by a worker"), ("read-only", "here")):
        notes = [task["note"] for task in farm.json(*near, key=key)["tasks"]]
        assert all(f"checked {where}" in note or "times the default's" in note for note in notes)
        assert any(f"checked {where}" in note for note in notes)
        assert workspace.error_against_peer(cnn, "near.so") < 1e-5
    assert "not tuned" in farm.run(*near, "--strict", status=1)


def test_winners_move_through_a_file_and_give_the_same_bytes(workspace, cnn):
    def content(name):
        return (workspace.folder / name).read_bytes()

    other = workspace.save(product(48), "other.onnx")
    workspace.run("tune", other, "--trials", 3, "--threads", 1)
    workspace.run("tune", cnn, "--trials", 40, "--threads", 1, "-o", "farm.so")
    assert workspace.json("export", cnn, "-o", "cnn.txt")["winners"] == 4
    assert workspace.json("export", "-o", "all.txt")["winners"] == 5
    text = content("all.txt").decode()
    keys = [line for line in text.splitlines() if line.startswith("key ")]
    assert text.startswith("tunefarm-schedules 2\n")
    assert keys == sorted(keys)

    saved = "\ufeff# ours\n" + text.replace("  ", "\t").replace("\n", " \r\n\r\n")
    (workspace.folder / "saved.txt").write_text(saved, newline="")
    for file in ("cnn.txt", "saved.txt"):  # It takes its thread count from the file.
        workspace.run(
            "compile", cnn, "--schedules", file, "--strict", "-o", "file.so", "--state", "none"
        )
        assert content("file.so") == content("farm.so")
    assert not (workspace.folder / "none").exists()
    assert [workspace.json("import", "saved.txt", "--state", "b")["imported"] for _ in "12"] == [
        5,
        0,
    ]
    workspace.run("export", "-o", "b.txt", "--state", "b")
    assert content("b.txt") == content("all.txt")

    wider = workspace.save(product(64), "wider.onnx")
    from_file = ("compile", wider, "--schedules", "all.txt", "-o", "wider.so")
    assert sources(workspace.json(*from_file, "--no-nearest")) == {"default"}
    (workspace.folder / "all.txt").write_text(re.sub("best_ms .*", "best_ms 1e-6", text))  # A gain.
    (task,) = workspace.json(*from_file)["tasks"]
    assert f"from {workspace.json('tasks', other)['tasks'][0]['key'][:8]}" in task["note"]
    assert workspace.error_against_peer(wider, "wider.so") < 1e-5

    for damaged, complaint in (
        (text[: len(text) // 2].rsplit("\n", 1)[0], "it is cut short"),
        (text.replace("schedules 2", "schedules 3"), "from a newer release"),
        (text.replace("[24, 64]", "[25, 64]"), "was changed"),
        (text.replace("best_ms ", "best_ms -", 1), "'best_ms' needs a positive number"),
        (text.replace("| vectorize ", "| vectorize no", 1), "the winner of"),
    ):
        (workspace.folder / "damaged.txt").write_text(damaged)
        assert complaint in workspace.run("import", "damaged.txt", "--state", "c", status=2)
    assert not (workspace.folder / "c").exists()


def test_pruning_keeps_the_winners_and_a_backup_keeps_everything(workspace, cnn):
    def winners(*flags):
        workspace.run("export", "-o", "winners.txt", *flags)
        return (workspace.folder / "winners.txt").read_text()

    workspace.run("tune", cnn, "--trials", 20)
    before = winners()
    workspace.run("backup", "-o", "farm.backup")
    assert workspace.json("prune", "--older-than", "1d")["pruned"] == 0
    pruned = workspace.json("prune", "--older-than", "1ms")["pruned"]
    assert pruned >= 16
    assert winners() == before

    assert "never overwritten" in workspace.run("restore", "farm.backup", status=2)
    assert "cannot restore" in workspace.run("restore", cnn, "--state", "new", status=1)
    workspace.run("restore", "farm.backup", "--state", "new")
    assert winners("--state", "new") == before
    assert workspace.json("prune", "--older-than", "1ms", "--state", "new")["pruned"] == pruned
    assert workspace.json("tune", cnn, "--trials", 2, "--state", "new")["job"] == 2
