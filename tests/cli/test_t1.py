"""A user's kernel from a T1 file, and the search on recorded spaces."""

import gzip
import itertools
import json
import shutil

import numpy as np
import pytest

from tests.conftest import ROOT


@pytest.fixture
def t1(workspace):
    shutil.copytree(ROOT / "examples/kernels", workspace.folder, dirs_exist_ok=True)
    return json.loads((workspace.folder / "transpose.json").read_text())


def save(workspace, contents):
    (workspace.folder / "edited.json").write_text(json.dumps(contents))
    return "edited.json"


def test_it_is_tuned_against_a_reference_kernel_and_goes_on_where_it_stopped(workspace, t1):
    files = ("-o", "best.h", "--t4", "t4.json", "--cache", "cache.json")
    first = workspace.json("tune", "transpose.json", "--trials", 6)
    assert (first["trials"], first["configurations"]) == (6, 51)
    tuned = workspace.json("tune", "transpose.json", "--trials", 6, *files)
    assert 10 <= tuned["trials"] <= 12
    assert workspace.json("best", "transpose.json", "-o", "again.h")["best"] == tuned["best"]
    header = (workspace.folder / "best.h").read_text()
    assert f"#define rows {tuned['best']['rows']}\n" in header
    assert (workspace.folder / "again.h").read_text() == header
    workspace.run("-include", "best.h", "-fsyntax-only", "transpose.c", program="clang-19")

    results = json.loads((workspace.folder / "t4.json").read_text())["results"]
    assert [one["invalidity"] for one in results] == ["correct"] * tuned["trials"]
    (winner,) = (one for one in results if one["configuration"] == tuned["best"])
    assert winner["measurements"] == [{"name": "time", "value": tuned["best_ms"], "unit": "ms"}]
    assert len(workspace.json("replay", "cache.json")["tried"]) == tuned["trials"]

    t1["ConfigurationSpace"] = {
        "TuningParameters": [
            {"Name": "rows", "Type": "int", "Values": "[4]"},
            {"Name": "columns", "Type": "int", "Values": "[8]"},
        ]
    }
    source = workspace.folder / "transpose.c"
    source.write_text(source.read_text().replace("j < left + columns", "j < left + columns - 1"))
    assert "and the answer has" in workspace.run("tune", save(workspace, t1), status=1)


def test_an_input_must_stay_as_the_reference_leaves_it(workspace, t1):
    (workspace.folder / "transpose.c").write_text(
        "float transpose(float* to, float* from, long n) { from[0] += rows > 4; return 99 - rows; }"
        "void transpose_plainly(float* to, float* from, long n) {}"
    )
    t1["ConfigurationSpace"] = {"TuningParameters": [{"Name": "rows", "Values": "[2, 4, 8]"}]}
    assert workspace.json("tune", save(workspace, t1))["best"] == {"rows": 4}

    (workspace.folder / "theirs.json").write_text("{}")
    refusal = workspace.run("tune", "edited.json", "--cache", "theirs.json", status=2)
    assert "holds results that the farm does not have" in refusal
    np.save(workspace.folder / "whole.npy", np.zeros(1048576, np.int32))
    t1["KernelSpecification"]["Arguments"][1] |= {
        "FillType": "BinaryRaw",
        "DataSource": "whole.npy",
    }
    assert "does not hold float32" in workspace.run("tune", save(workspace, t1), status=2)


@pytest.mark.gpu
def test_the_standards_launch_sizes_and_answers_from_files(workspace):
    (workspace.folder / "add.cu").write_text(
        'extern "C" __global__ void add(float2* y, float a) {'
        " y[blockIdx.x * blockDim.x + threadIdx.x].y += a + (BLOCK == 64); }"
    )
    y = np.arange(512, dtype=np.float32)
    y.tofile(workspace.folder / "y.bin")
    np.save(workspace.folder / "answer.npy", y + np.float32([0, 1.5] * 256))
    spec = {
        **{"Language": "CUDA", "KernelName": "add", "KernelFile": "add.cu"},
        **{"GlobalSizeType": "OpenCL", "GlobalSize": {"X": "256"}, "LocalSize": {"X": "BLOCK"}},
        "Arguments": [
            {"Name": "y", "Type": "float2", "MemoryType": "Vector", "Size": 256}
            | {"FillType": "BinaryRaw", "DataSource": "y.bin"},
            {"Type": "float", "MemoryType": "Scalar", "FillValue": 1.5},
        ],
        "ReferenceArguments": [
            {"TargetName": "y", "FillType": "BinaryRaw", "DataSource": "answer.npy"}
        ],
    }
    space = {
        "TuningParameters": [{"Name": "BLOCK", "Type": "int", "Values": "[32, 64, 128, 2048]"}]
    }
    file = save(workspace, {"ConfigurationSpace": space, "KernelSpecification": spec})
    tuned = workspace.json("tune", file)
    assert (tuned["configurations"], tuned["trials"], tuned["failures"]) == (3, 2, 1)
    assert workspace.json("best", file)["best"] == tuned["best"]


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("16 <= rows", "99999 <= rows", "no configuration satisfies the restriction '99999 <="),
        ("2**i for i in", "open(i) for i in", "the values of rows: '[open(i) for"),
        ('"KernelFile"', '"File"', '"KernelFile" is missing'),
        ('"C"', '"OpenCL"', "must be one of C, C++, CUDA"),
        ("1048576", "1e12", "the argument from: a kernel's arguments may have up to 1024 MiB"),
        ('"int64"', '"long"', "the argument side: there is no Type 'long'"),
        ('"rows", "Type"', '"rows 2", "Type"', "'rows 2' cannot name a parameter"),
        ("}\n}", "", "it is not a T1 file: parse error at line"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(workspace, t1, old, new, complaint):
    file = workspace.folder / "transpose.json"
    file.write_text(file.read_text().replace(old, new))
    assert complaint in workspace.run("tune", file, status=2)
    assert not workspace.state.exists()


def record(workspace, name, time_of):
    values = {"x": [2**i for i in range(8)], "y": list(range(1, 13)), "z": ["no", "yes"]}
    entries = {
        ",".join(map(str, point)): {
            **dict(zip(values, point, strict=True)),
            "time": time_of(*point),
        }
        for point in itertools.product(*values.values())
        if point[0] * point[1] <= 512
    }
    cache = {"tune_params_keys": list(values), "tune_params": values, "cache": entries}
    (workspace.folder / name).write_bytes(gzip.compress(json.dumps(cache).encode()))
    return entries


def bowl(x, y, z):
    return "RuntimeFailedConfig" if y > 10 else 1 + abs(np.log2(x) - 4) + abs(y - 7) + (z == "no")


def test_a_replay_goes_only_by_the_times_that_it_has_tried(workspace):
    entries = record(workspace, "a.json.gz", bowl)
    replayed = workspace.json("replay", "a.json.gz", "--trials", 40, "--seed", 3)
    assert (replayed["best_ms"], len(set(replayed["tried"]))) == (1, 40)
    assert set(workspace.json("replay", "a.json.gz", "--trials", 999)["tried"]) == set(entries)

    def hidden(*point):
        return bowl(*point) if ",".join(map(str, point)) in replayed["tried"] else 0.001

    record(workspace, "b.json.gz", hidden)
    again = workspace.json("replay", "b.json.gz", "--trials", 40, "--seed", 3)
    assert (again["tried"], again["score"]) == (replayed["tried"], 0.001)
    taught = workspace.json("replay", "b.json.gz", "--trials", 1, "--learn-from", "a.json.gz")
    assert taught["tried"] == ["16,7,yes"]

    record(workspace, "c.json.gz", lambda x, *rest: bowl(x, *rest) if x > 1 else float("nan"))
    assert workspace.json("replay", "c.json.gz", "--trials", 999)["best_ms"] == 1
    record(workspace, "d.json.gz", lambda *point: str(bowl(*point)))
    assert '"time" is a number' in workspace.run("replay", "d.json.gz", status=2)

    file = workspace.folder / "a.json.gz"
    file.write_bytes(file.read_bytes()[:300])
    assert "a.json.gz: it is cut off or damaged" in workspace.run("replay", file, status=2)
