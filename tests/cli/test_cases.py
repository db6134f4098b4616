"""Models that have broken other importers and tuners. Each stands for its whole kind."""

import math
import re
import sys

import numpy as np
import pytest
from onnx import TensorProto
from onnx.reference import ReferenceEvaluator

from bench import models
from bench.harness import Peer, error_of
from bench.library import Library
from bench.models import Net
from tests.conftest import ROOT, on_each_target, on_gpu


@on_each_target
def test_softmax_without_an_axis_means_what_its_opset_says(workspace):
    keys = set()
    for opset, share in [(11, 1 / 12), (13, 1 / 4)]:
        net = Net({"x": [2, 3, 4]}, opset)
        model = net.model(net.node("Softmax", "x"))
        np.testing.assert_allclose(workspace.load(model).run([np.ones([2, 3, 4], "f")])[0], share)
        [task] = workspace.json("tasks", "model.onnx")["tasks"]
        keys.add(task["key"])
    assert len(keys) == 2


@pytest.mark.parametrize(
    ("a", "b", "result"),
    [
        ([3], [3, 1], (1,)),
        ([1, 1, 31, 64, 16], [3, 31, 16, 64], (1, 3, 31, 64, 64)),
        ([127, 509], [509, 251], (127, 251)),
        ([512, 768], [768, 30522], (512, 30522)),
    ],
)
def test_matmul_shapes_and_vectorised_tails(workspace, a, b, result):
    net = Net({"a": a})
    library = workspace.load(
        net.model(net.node("MatMul", "a", net.weight(*b))), "--emit", "listings"
    )
    peer = Peer(workspace.folder / "model.onnx")
    [y] = library.run(peer.inputs)
    assert y.shape == result
    assert error_of([y], peer.run()) < 1e-5
    if result[-1] > 1:
        [assembly] = (workspace.folder / "listings").glob("*.s")
        assert not re.search(r"(fmadd\d+|mul)ss", assembly.read_text())


@on_each_target
def test_layer_normalization_of_large_close_values(workspace):
    net = Net({"x": [4]})
    model = net.model(net.node("LayerNormalization", "x", net.constant([1] * 4)))
    [y] = workspace.load(model).run([np.float32([80000, 80001, 80002, 80003])])
    np.testing.assert_allclose(y, [-1.3416, -0.4472, 0.4472, 1.3416], atol=1e-4)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("masked", [-np.inf, np.finfo(np.float32).min])
@on_each_target
def test_attention_over_a_padded_batch_with_a_fully_masked_row_and_huge_scores(workspace, masked):
    net = Net({"q": [3, 19, 8], "k": [3, 8, 19], "v": [3, 19, 8], "mask": [3, 1, 19]})
    shares = net.node("Softmax", net.node("Add", net.node("MatMul", "q", "k"), "mask"))
    model = net.model(shares, net.node("MatMul", shares, "v"))
    library = workspace.load(model)
    feeds = Peer(workspace.folder / "model.onnx").feeds
    feeds["mask"][:] = np.where(np.arange(19) < np.array([19, 7, 0])[:, None, None], 0, masked)
    feeds["q"][:, 0] = [1e4] + [0] * 7
    feeds["k"][:, 0] = np.sign(feeds["k"][:, 0])
    expected = ReferenceEvaluator(model).run(None, feeds)
    assert np.isnan(expected[0][2]).all() == np.isinf(masked)
    for actual, wanted in zip(library.run(list(feeds.values())), expected, strict=True):
        np.testing.assert_allclose(actual, wanted, atol=1e-5)


def floats_of_every_size():
    random = np.random.default_rng(0)
    special = [np.nan, np.inf, 0, 1, 0.5, 2, 3, 1e4, 88.7, 103, 1e-45, 3.4e38, np.pi]
    patterns = random.integers(0x7F800000, size=20_000).astype(np.uint32).view(np.float32)
    sizes = np.concatenate([special, patterns, random.uniform(0, 12, 20_000)]).astype(np.float32)
    return np.concatenate([sizes, -sizes])


FUNCTIONS = {
    "Exp": np.exp,
    "Log": np.log,
    "Sin": np.sin,
    "Cos": np.cos,
    "Tanh": np.tanh,
    "Erf": np.vectorize(math.erf),
    "Ceil": np.ceil,
    "Round": np.round,
    "Pow": np.power,
    "Mod": np.fmod,
}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    "target", ["native", "x86-64-v2", on_gpu("cuda:sm_75"), on_gpu("cuda:sm_90")]
)
def test_vector_functions_keep_nan_and_are_accurate_over_all_floats(workspace, target):
    x = floats_of_every_size()
    y = np.random.default_rng(1).permutation(x)
    special = np.concatenate([x[:13], -x[:13]])
    x, y = np.append(x, np.repeat(special, 26)), np.append(y, np.tile(special, 26))
    net = Net({"x": [len(x)], "y": [len(x)]})
    arguments = {name: ("x", "y") if name in ("Pow", "Mod") else ("x",) for name in FUNCTIONS}
    outputs = [
        net.node(op, *arguments[op], **{"fmod": 1} if op == "Mod" else {}) for op in FUNCTIONS
    ]
    half = net.node("Cast", "x", to=TensorProto.FLOAT16)
    model = net.model(*outputs, half, net.node("Cast", half, to=TensorProto.FLOAT))
    *results, narrow, wide = workspace.load(model, "--target", target).run([x, y])
    for (name, function), actual in zip(FUNCTIONS.items(), results, strict=True):
        exact = function(*[x.astype(float), y.astype(float)][: len(arguments[name])])
        tolerance = 1e-14 if name in ("Sin", "Cos") else 3e-45
        np.testing.assert_allclose(actual, exact.astype(np.float32), 6e-7, tolerance, err_msg=name)
    np.testing.assert_array_equal(narrow, x.astype(np.float16), strict=True)
    np.testing.assert_array_equal(wide, x.astype(np.float16).astype(np.float32), strict=True)


@on_each_target
def test_gather_counts_from_the_end_and_reports_an_index_out_of_range(workspace):
    net = Net({"rows": [5, 3]})
    model = net.model(net.node("Gather", "rows", net.input("picks", [2], np.int64)))
    library, rows = workspace.load(model), np.arange(15, dtype=np.float32).reshape(5, 3)
    for bad in (5, -6, 2**62, -(2**63) + 1):
        complaint = (
            f"Gather 'Gather_0': its input 'picks' holds the index {bad}, but axis 0 of 'rows'"
        )
        with pytest.raises(RuntimeError, match=complaint):
            library.run([rows, np.array([0, bad])])
    with pytest.raises(RuntimeError, match="holds the index"):
        library.run([rows, np.array([-(2**63), 0])])
    assert library.run([rows, np.array([0, -1])])[0].tolist() == [[0, 1, 2], [12, 13, 14]]

    constant = net.model(net.node("Gather", "rows", net.integers(1, 7)))
    assert "holds the index 7, but axis 0 of 'rows' has the size 5" in workspace.refusal(constant)


@on_each_target
def test_an_input_keeps_its_odd_name(workspace):
    net = Net({"gpu_0/data:0": [3]})
    model = workspace.save(net.model(net.node("Clip", "gpu_0/data:0", "", net.constant(1))))
    workspace.run("compile", model, "-o", "m.so")
    np.save(workspace.folder / "x.npy", np.float32([-5, 0.5, 5]))
    workspace.run("run", "m.so", "--input", "gpu_0/data:0=x.npy", "--output", ".")
    assert np.load(workspace.folder / "0.npy").tolist() == [-5, 0.5, 1]


def test_a_transformer_block_is_a_few_tasks_and_copies_nothing(workspace):
    model = workspace.save(models.encoder(layers=1, width=128, words=50))
    tasks = workspace.json("tasks", model, "--dim=batch=2", "--dim=seq=24")["tasks"]
    assert not any("reshape" in task["text"] or "transpose" in task["text"] for task in tasks)
    # The mask, the index check, the embedding, Q, K and V, two attention products and a softmax,
    # three dense layers, and two normalisations.
    assert sum(task["uses"] for task in tasks) == 14
    assert any("matmul" in task["text"] and "erf(" in task["text"] for task in tasks)


@pytest.mark.parametrize("sizes", [("2", "24"), ("1..3", "1..40")])
def test_a_transformer_matches_tuned_and_untuned_on_a_padded_batch(workspace, sizes):
    model = workspace.save(models.encoder(layers=2, width=128, words=20_000))
    flags = (f"--dim=batch={sizes[0]}", f"--dim=seq={sizes[1]}")
    tasks = workspace.json("compile", model, "-o", "untuned.so", *flags)["tasks"]
    assert workspace.json("tune", model, "--trials", 3 * len(tasks), *flags)["failures"] == 0
    workspace.run("compile", model, "-o", "tuned.so", "--strict", *flags)
    peer = Peer(model)
    peer.resize({"batch": 2, "seq": 24})
    for name in ("untuned.so", "tuned.so"):
        assert error_of(Library(workspace.folder / name).run(peer.inputs), peer.run()) < 1e-5


def test_the_attention_example(workspace):
    out = workspace.run("-m", "examples.attention", "--budget=3s", program=sys.executable, cwd=ROOT)
    assert (
        "attention.onnx: Transpose 'v_heads': perm [1, 2, 0] has 3 axes, but its input 'v' is"
        " float32[64, 1024]\n  'v' comes from MatMul 'v_proj', and is float32[64, 1024]\n"
        "  reshape 'v' to 3 axes first\n"
    ) in out
    assert "trials, 0 failed" in out
    assert [float(error) < 1e-5 for error in re.findall(r"differs.* by (\S+)", out)] == [True] * 2


def test_the_dynamic_product_example(workspace):
    out = workspace.run(
        "-m", "examples.dynamic_product", "--budget=6s", program=sys.executable, cwd=ROOT
    )
    assert "trials, 0 failed" in out
    errors = re.findall(r"differs from ONNX Runtime by (\S+)", out)
    assert [float(error) < 1e-5 for error in errors] == [True] * 4
    assert "so m is 257, but the model was compiled for m=1..256" in out


def test_the_manual_lists_the_operators_that_the_code_has(workspace):
    table = workspace.run("operators")
    assert table in (ROOT / "docs" / "operators.md").read_text(), "paste in 'tunefarm operators'"
