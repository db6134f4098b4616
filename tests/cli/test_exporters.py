"""What current exporters write: new opsets, attention, and assignments to slices."""

import numpy as np
import pytest

from bench.models import Net
from tests.conftest import on_each_target

RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def test_opset_29_with_the_operators_that_changed_on_the_way(workspace):
    x, b, image = normal(2, 4, 3), normal(4, 5), normal(1, 2, 4, 4)
    net = Net({"x": x.shape, "image": image.shape}, opset=29)
    outputs = [
        net.node("Relu", "x"),
        net.node("Gemm", "x", net.constant(b), net.constant(b[0]), transA=1),
        net.node("Mod", "x", net.constant([0.3, -0.3, np.inf])),
        net.node("SpaceToDepth", "image", blocksize=2, mode="CRD"),
    ]
    expected = [
        np.maximum(x, 0),
        x.transpose(0, 2, 1) @ b + b[0],
        np.mod(x, np.float32([0.3, -0.3, np.inf])),
        image.reshape(1, 2, 2, 2, 2, 2).transpose(0, 1, 3, 5, 2, 4).reshape(1, 8, 2, 2),
    ]
    found = workspace.load(net.model(*outputs)).run([x, image])
    for actual, wanted in zip(found, expected, strict=True):
        np.testing.assert_allclose(actual, wanted, atol=1e-5, strict=True)


def stored_grid(net, shape):
    grid = np.meshgrid(*map(range, shape[:-1]), range(0, shape[-1], 2), indexing="ij")
    return net.constant(np.stack(grid, -1), np.int64)


def computed_grid(net, shape):
    """As PyTorch's first exporter writes it, from the shapes of each run."""
    extents = net.node("Shape", "x")
    lines = []
    for axis in range(len(shape)):
        extent = net.node("Gather", extents, net.constant(axis, np.int64))
        step = net.constant(2 if axis == len(shape) - 1 else 1, np.int64)
        line = net.node("Range", net.constant(0, np.int64), extent, step)
        lines.append(net.node("Reshape", line, net.integers(-1, *[1] * (len(shape) - 1 - axis))))
    whole = net.node("Shape", net.node("Sum", *lines))
    places = [net.node("Expand", line, whole) for line in lines]
    return net.node(
        "Concat", *(net.node("Unsqueeze", p, net.integers(-1)) for p in places), axis=-1
    )


def added_to_every_other_column(shape, grid):
    net = Net({"x": shape, "s": [1]})
    part = net.node("Slice", "x", *(net.integers(i) for i in (0, shape[-1], -1, 2)))
    return net.model(net.node("ScatterND", "x", grid(net, shape), net.node("Add", part, "s")))


def check_every_other_column(library, shape):
    x, s = normal(*shape), normal(1)
    (found,) = library.run([x, s])
    x[..., ::2] += s
    np.testing.assert_array_equal(found, x)


@pytest.mark.parametrize("grid", [stored_grid, computed_grid])
@on_each_target
def test_assignment_to_a_slice(workspace, grid):
    library = workspace.load(added_to_every_other_column([1, 10, 34], grid))
    check_every_other_column(library, [1, 10, 34])


def test_a_slice_needs_no_search_however_large_or_open(workspace):
    large = [3, 80, 80, 85]
    check_every_other_column(workspace.load(added_to_every_other_column(large, stored_grid)), large)
    model = added_to_every_other_column(["batch", "rows", 85], computed_grid)
    library = workspace.load(model, "--dim=batch=1..8", "--dim=rows=1..30000")
    for shape in [[1, 1, 85], [3, 777, 85]]:
        check_every_other_column(library, shape)


@pytest.mark.parametrize("reduction", ["none", "add", "max", "mean"])
@on_each_target
def test_scatter_with_indices_from_each_run(workspace, reduction):
    x, updates = normal(6, 5), normal(4, 5)
    net = Net({"x": x.shape, "updates": updates.shape}, opset=29)
    rows = net.input("rows", [4, 1], np.int32)
    model = net.model(net.node("ScatterND", "x", rows, "updates", reduction=reduction))
    library = workspace.load(model)
    (found,) = library.run([x, updates, np.int32([[1], [-1], [1], [3]])])
    combine = {"none": lambda all_, _: all_[-1], "add": np.sum, "max": np.max, "mean": np.mean}
    for row, landed in {0: [], 1: [0, 2], 3: [3], 5: [1]}.items():
        wanted = combine[reduction](np.stack([x[row], *updates[landed]]), 0)
        np.testing.assert_allclose(found[row], wanted, atol=1e-6)
    with pytest.raises(RuntimeError, match="'rows' holds the index 6"):
        library.run([x, updates, np.int32([[1], [6], [2], [3]])])


def scattered(x, places, updates, reduction):
    """`places` has an array of indices for each leading axis of `x`."""
    result = x.copy()
    if reduction == "none":
        result[places] = updates
    else:
        {"add": np.add, "max": np.maximum}[reduction].at(result, places, updates)
    return result


@pytest.mark.parametrize("reduction", ["none", "add", "max"])
@on_each_target
def test_any_number_of_updates_to_tuples_and_to_elements(workspace, reduction):
    net = Net({"x": ["n", 4, 3], "rows": ["k", 3], "cells": ["k", 3, 3]}, opset=18)
    given = net.input("pairs", ["k", 2], np.int64), net.input("lines", ["k", 3, 3], np.int64)
    spread = net.node("Expand", net.input("firsts", ["k", 1, 1], np.int64), net.integers(1, 3, 3))
    library = workspace.load(
        net.model(
            net.node("ScatterND", "x", given[0], "rows", reduction=reduction),
            net.node("ScatterElements", "x", given[1], "cells", reduction=reduction),
            net.node("ScatterElements", "x", spread, "cells", reduction=reduction),
        )
    )
    dice = np.random.default_rng(0)
    for n, k in [(1, 1), (3, 70), (50, 9)]:
        x, rows, cells = normal(n, 4, 3), normal(k, 3), normal(k, 3, 3)
        pairs, lines = dice.integers([-n, -4], [n, 4], (k, 2)), dice.integers(-n, n, (k, 3, 3))
        firsts = lines[:, :1, :1].copy()
        wanted = [scattered(x, tuple(pairs.T), rows, reduction)]
        wanted += [
            scattered(x, (i, *np.indices((3, 3))), cells, reduction) for i in (lines, firsts)
        ]
        found = library.run([x, rows, cells, pairs, lines, firsts])
        np.testing.assert_allclose(found, wanted, atol=1e-5)


def test_a_million_updates_of_which_half_land_on_one_place(workspace):
    net = Net({"x": [1 << 20], "updates": [1 << 20]})
    given = net.input("places", [1 << 20, 1], np.int64)
    library = workspace.load(
        net.model(net.node("ScatterND", "x", given, "updates", reduction="add"))
    )
    places = np.random.default_rng(0).integers(-(1 << 20), 1 << 20, (1 << 20, 1)).clip(0)
    (counts,) = library.run([np.zeros(1 << 20, np.float32), np.ones(1 << 20, np.float32), places])
    np.testing.assert_array_equal(counts, np.bincount(places.ravel(), minlength=1 << 20))


@on_each_target
def test_logsumexp_neither_overflows_nor_loses_an_infinity(workspace):
    x = np.float32([[1000, 1000], [-np.inf, -np.inf], [np.inf, 0], [-1e4, -np.inf]])
    net = Net({"x": x.shape})
    model = net.model(net.node("ReduceLogSumExp", "x", axes=[1], keepdims=0))
    np.testing.assert_allclose(workspace.load(model).run([x])[0], np.logaddexp(*x.T), rtol=1e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_rotated_causal_attention_with_shared_heads_and_a_past_at_any_length(workspace, dtype):
    net = Net({}, opset=23)
    for name, heads, tokens in [("q", 4, "n"), ("k", 2, "n"), ("v", 2, "n"), ("past", 2, "m")]:
        net.input(name, [1, heads, tokens, 16], dtype)
    angles = normal(40, 8)
    tables = [turn(angles).astype(dtype) for turn in (np.cos, np.sin)]
    rotation = [*(net.constant(t, dtype) for t in tables), net.input("places", [1, "n"], np.int64)]
    q, k = (net.node("RotaryEmbedding", x, *rotation) for x in "qk")
    y = net.node("Attention", q, k, "v", "", "past", "past", is_causal=1)
    net.nodes[-1].output.extend(["keys", "values"])
    library = workspace.load(net.model(y, "values"), "--dim=n=1..20", "--dim=m=1..20")

    for n, m in [(1, 20), (13, 3)]:
        given = [normal(1, *shape, 16).astype(dtype) for shape in [(4, n), (2, n), (2, n), (2, m)]]
        places = np.arange(m, m + n)[None]
        found, cached = library.run([*given, places])
        q, k, v, past = (x.astype(np.float64) for x in given)
        turn = tables[0][places].astype(np.float64) + 1j * tables[1][places].astype(np.float64)
        q, k = ((x[..., :8] + 1j * x[..., 8:]) * turn for x in (q, k))
        q, k = (np.concatenate([x.real, x.imag], -1) for x in (q, k))
        k, v = (np.concatenate([past, x], 2) for x in (k, v))
        shares = np.tril(np.exp(q @ k.repeat(2, 1).swapaxes(2, 3) / 4), m)
        wanted = shares / shares.sum(-1, keepdims=True) @ v.repeat(2, 1)
        np.testing.assert_allclose(found, wanted, atol=8 * np.finfo(dtype).eps)
        np.testing.assert_array_equal(cached, v.astype(dtype), strict=True)


def test_lookups_that_feed_each_other_compile_however_many(workspace):
    net = Net({"x": ["n"]})
    x, given = "x", net.input("places", ["n"], np.int64)
    for _ in range(6):
        x, given = net.node("Gather", x, given), net.node("Gather", "places", given)
        x = net.node("ScatterElements", x, given, net.node("Neg", x))
    values, places = normal(21), np.random.default_rng(0).permutation(21)
    (found,) = workspace.load(net.model(x)).run([values, places])
    further = places
    for _ in range(6):
        values, further = values[further], places[further]
        values[further] = -values
    np.testing.assert_array_equal(found, values)
