"""What release 0.1.0 stored keeps opening.

Its programs wrote the files here, for the model `small_cnn`:

    tunefarm tune cnn.onnx --target x86-64-v2 --threads 1 --trials 16
    tunefarm backup -o farm.backup
    tunefarm export -o winners.txt

`state.tar.xz` has the state folder of another such job with its export, and `double.so`, a library
that doubles an input `x` of the shape [rows=1..8, 3].
"""

import os
import re
from pathlib import Path

import pytest

import tunefarm

BACKUP = Path(__file__).with_name("farm.backup")
EXPORT = Path(__file__).with_name("winners.txt")
TARGET = ("--target", "x86-64-v2", "--threads", 1)


@pytest.fixture
def unpacked(workspace):
    folder = workspace.folder / "release"
    folder.mkdir()
    workspace.run("-xf", Path(__file__).with_name("state.tar.xz"), "-C", folder, program="tar")
    if os.geteuid() == 0:  # Root's server runs as another user.
        workspace.run("-R", "65534:65534", folder / "state/postgres", program="chown")
    return folder


def winners_in(export):
    """What follows its heading."""
    return export.read_text().split("\n\n", 1)[1]


def rows_of(workspace, backup, table):
    dump = workspace.run("--file=-", "--data-only", "--table", table, backup, program="pg_restore")
    columns, rows = re.search(r"\((.*)\) FROM stdin;\n((?:.*\n)*?)\\\.\n", dump).groups()
    lines = sorted(rows.splitlines())
    return [dict(zip(columns.split(", "), line.split("\t"), strict=True)) for line in lines]


def test_a_database_keeps_every_row_and_its_winners_make_a_library(workspace, cnn):
    workspace.run("restore", BACKUP)
    compiled = workspace.json("compile", cnn, "-o", "m.so", *TARGET)
    assert workspace.error_against_peer(cnn, "m.so") < 1e-5
    heaviest = max(compiled["tasks"], key=lambda task: task["flops"])
    assert (heaviest["source"], heaviest["checked"]) == ("tuned", True)
    assert "winograd" in heaviest["schedule"]

    workspace.run("backup", "-o", "again.backup")
    for table in ("tasks", "jobs", "job_tasks", "job_progress", "trials", "winners"):
        before, after = (rows_of(workspace, file, table) for file in (BACKUP, "again.backup"))
        assert before
        for old, new in zip(before, after, strict=True):
            if table == "jobs":
                assert (old.pop("extraction"), new["is_one_task"]) == ("2", "f")
            old.pop("handicap", None)  # Plans have taken its place.
            assert old.items() <= new.items()


def test_an_export_compiles_imports_and_exports_as_it_was(workspace, cnn):
    workspace.run("compile", cnn, "-o", "m.so", "--schedules", EXPORT, "--strict")
    assert workspace.error_against_peer(cnn, "m.so") < 1e-5
    assert workspace.json("import", EXPORT)["imported"] == 4
    workspace.run("export", "-o", "again.txt")
    assert winners_in(workspace.folder / "again.txt") == winners_in(EXPORT)


def test_a_state_folder_opens_and_its_next_job_makes_a_plan(workspace, cnn, unpacked):
    state = ("--state", unpacked / "state")
    [job] = workspace.json("jobs", *state)["jobs"]
    assert (job["name"], job["state"], job["trials"]) == ("cnn.onnx", "done", 200)
    assert job["model_best_ms"] == 0.1513843723919913
    stored = workspace.json("compile", cnn, "-o", "m.so", "--no-nearest", *TARGET, *state)
    exported = workspace.json("best", cnn, "--schedules", unpacked / "winners.txt")
    for ours, theirs in zip(stored["tasks"], exported["tasks"], strict=True):
        assert (ours["default_ms"], ours["best_ms"]) == (theirs["default_ms"], theirs["best_ms"])
    # Of the third, the job timed only the default.
    assert [task["source"] for task in stored["tasks"]] == ["tuned", "tuned", "default", "tuned"]
    assert workspace.error_against_peer(cnn, "m.so") < 1e-5
    assert workspace.json("tune", cnn, "--trials", 8, *TARGET, *state)["job"] == 2
    assert workspace.json("export", cnn, "-o", "again.txt", *state)["plans"] == 1


def test_a_library_loads_and_runs(unpacked):
    model = tunefarm.load(unpacked / "double.so")
    assert model.dims == {"rows": (1, 8)}
    assert model.get_outputs()[0].shape == [None, 3]
    assert model.run(None, {"x": [[1, 2, 3]] * 2})[0].tolist() == [[2, 4, 6]] * 2
