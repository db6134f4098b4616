"""Branches, loops and sizes that a run computes, at sizes beyond those of the node tests."""

import numpy as np
import pytest
from onnx import TensorProto

from bench.harness import Peer
from bench.models import Net
from tests.conftest import on_each_target
from tests.random_control import loop

RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def assert_agrees(workspace, model, *runs):
    library = workspace.load(model)
    session = Peer(workspace.folder / "model.onnx", optimized=False).session
    for inputs in runs:
        feeds = {port.name: x for port, x in zip(model.graph.input, inputs, strict=True)}
        for actual, expected in zip(library.run(inputs), session.run(None, feeds), strict=True):
            np.testing.assert_allclose(actual, expected, 1e-5, 1e-5, strict=True)


@on_each_target
def test_branches_of_different_shapes_and_a_bad_index_in_the_one_not_taken(workspace):
    net = Net({"x": ["n"]})
    index = net.input("index", [1], np.int64)
    arms = {
        "then_branch": net.subgraph(lambda: [net.node("Gather", "x", index)]),
        "else_branch": net.subgraph(lambda: [net.node("Concat", "x", "x", axis=0)]),
    }
    model = net.model(net.node("If", net.node("Less", index, net.node("Shape", "x")), **arms))
    assert_agrees(workspace, model, *([normal(5), np.int64([index])] for index in (4, 5, 0)))


@on_each_target
def test_a_loop_that_runs_until_its_data_says_and_collects_each_round(workspace):
    net = Net({"x": ["n"]})

    def is_large(x):
        return net.node("Greater", net.node("ReduceMax", x, keepdims=0), net.constant(1))

    def body(_count, _go_on, x):
        half = net.node("Mul", x, net.constant(0.5))
        return [is_large(half), half, x]

    model = net.model(*loop(net, body, "", is_large("x"), "x"))
    assert_agrees(workspace, model, [np.float32([3, 1e20])], [np.float32([2] * 700)])


def test_a_loop_with_no_end_is_stopped_and_the_next_run_works(workspace):
    net = Net({"x": []})

    def body(_count, _go_on, x):
        less = net.node("Sub", x, net.constant(1))
        return [net.node("Not", net.node("Equal", less, net.constant(0))), less]

    library = workspace.load(net.model(*loop(net, body, "", net.constant(True, np.bool_), "x")))
    with pytest.raises(RuntimeError, match=r"Loop '.*' is over the limit of 10000000 steps"):
        library.run([np.array(0.5, np.float32)])
    assert library.run([np.array(1000, np.float32)]) == [0]


def test_a_shape_that_comes_from_values_is_checked_in_each_run(workspace):
    net = Net({"x": ["n"]})
    library = workspace.load(net.model(net.node("Reshape", "x", net.input("shape", [2], np.int64))))
    for shape in ([2, 3], [-1, 1], [0, 1]):
        assert library.run([normal(6), np.int64(shape)])[0].shape in [(2, 3), (6, 1)]
    for shape in ([4, 2], [-1, 4], [-2, -3], [2**62, 4]):
        with pytest.raises(RuntimeError, match="Reshape"):
            library.run([normal(6), np.int64(shape)])


@on_each_target
def test_top_k_non_zero_and_unique_of_many_with_ties(workspace):
    net = Net({"x": [2, "n"]})
    best = net.node_of(2, "TopK", "x", net.input("k", [1], np.int64))
    unique = net.node_of(4, "Unique", "x")
    model = net.model(*best, net.node("NonZero", "x"), *unique)
    most = 300 if workspace.target else 50_000
    runs = ([np.round(normal(2, n) * 3), np.int64([k])] for n, k in [(1, 1), (77, 0), (most, 200)])
    assert_agrees(workspace, model, *runs, [np.zeros((2, 3), np.float32), np.int64([3])])


@on_each_target
def test_non_max_suppression_of_crowded_boxes(workspace):
    net = Net({"boxes": [2, "n", 4], "scores": [2, 3, "n"]})
    limits = (net.integers(40), net.constant([0.3]), net.constant([0.5]))
    model = net.model(net.node("NonMaxSuppression", "boxes", "scores", *limits))
    most = 60 if workspace.target else 3000
    runs = ([normal(2, n, 4), normal(2, 3, n) + lift] for n, lift in [(1, 9), (9, -9), (most, 0)])
    assert_agrees(workspace, model, *runs)


@pytest.mark.parametrize(("op", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
def test_a_recurrent_layer_both_ways_over_a_padded_batch(workspace, op, gates):
    net = Net({"x": ["steps", "batch", 24]})
    weights = [net.weight(2, gates * 40, depth, scale=0.1) for depth in (24, 40)]
    inputs = ("x", *weights, net.weight(2, gates * 80), net.input("lengths", ["batch"], np.int32))
    model = net.model(*net.node_of(2, op, *inputs, hidden_size=40, direction="bidirectional"))
    runs = [normal(600, 3, 24), np.int32([600, 1, 77])], [normal(1, 1, 24), np.int32([1])]
    assert_agrees(workspace, model, *runs)


def test_a_sequence_that_a_loop_appends_to(workspace):
    net = Net({"x": ["n", 3]})

    def body(count, go_on, rows):
        first = net.node(
            "Slice", "x", net.integers(0), net.node("Unsqueeze", count, net.integers(0))
        )
        return [go_on, net.node("SequenceInsert", rows, first)]

    graph = net.subgraph(body, np.int64, np.bool_, np.float32)
    for scalar in graph.input[:2]:
        scalar.type.tensor_type.shape.SetInParent()
    graph.input[2].type.sequence_type.elem_type.tensor_type.elem_type = TensorProto.FLOAT
    rounds = net.node("Gather", net.node("Shape", "x"), net.constant(0, np.int64))
    start = (rounds, net.constant(True, np.bool_), net.node("SequenceEmpty"))
    rows = net.node("Loop", *start, body=graph)
    model = net.model(net.node("ConcatFromSequence", rows, axis=0))
    assert_agrees(workspace, model, [normal(2, 3)], [normal(40, 3)])


def test_random_numbers_have_their_distribution_and_differ_from_run_to_run(workspace):
    net = Net({"x": ["n"]})
    draws = net.node("RandomNormalLike", "x", mean=3.0, scale=2.0)
    library = workspace.load(net.model(draws, net.node("RandomUniformLike", "x", low=-1.0)))
    (bell, flat), (again, _) = (library.run([normal(100_000)]) for _ in range(2))
    figures = [bell.mean(), bell.std(), np.mean(bell > 5), flat.min(), flat.max(), flat.std()]
    np.testing.assert_allclose(figures, [3, 2, 0.1587, -1, 1, 3**-0.5], atol=0.04)
    assert np.abs(np.corrcoef([bell, again, flat, np.roll(bell, 1)]) - np.eye(4)).max() < 0.02
