"""Normalisations and activations that an exporter has put between reshapes."""

import pytest

from bench.harness import Peer, error_of
from bench.models import Net


def summaries_if_right(workspace, model, **sizes):
    """Each of `sizes` is open, and is run at that size."""
    flags = [f"--dim={name}=1..{2 * size}" for name, size in sizes.items()]
    library, peer = workspace.load(model, *flags), Peer(file := workspace.save(model))
    peer.resize(sizes)
    assert error_of(library.run(peer.inputs), peer.run()) < 1e-5
    return [task["summary"] for task in workspace.json("tasks", file, *flags)["tasks"]]


def written_out(net, x, groups):
    grouped = net.node("Reshape", x, net.integers(0, groups, -1))
    y = net.node("InstanceNormalization", grouped, net.weight(groups), net.weight(groups))
    return net.node("Reshape", y, net.node("Shape", x))


def in_one_operator(net, x, groups):
    return net.node("GroupNormalization", x, net.weight(40), net.weight(40), num_groups=groups)


@pytest.mark.parametrize("normalised", [written_out, in_one_operator])
@pytest.mark.parametrize(("groups", "sizes"), [(1, {}), (4, {}), (40, {}), (8, {"n": 2, "h": 5})])
def test_a_group_norm_sums_each_channel_as_it_lies(workspace, normalised, groups, sizes):
    net = Net({"x": ["n", 3, "h", 7] if sizes else [2, 3, 6, 7]}, opset=21)
    y = normalised(net, net.node("Conv", "x", net.weight(40, 3, 1, 1)), groups)
    model = net.model(net.node("Conv", net.node("Relu", y), net.weight(16, 40, 1, 1)))
    summaries = summaries_if_right(workspace, model, **sizes)
    assert sizes or sum(summary.count("sum 6x7 ") for summary in summaries) == 2


def test_groups_that_are_read_in_another_way_stay_groups(workspace):
    net = Net({"x": [1, 3, 6, 7]})
    x = net.node("Conv", "x", net.weight(8, 3, 1, 1))
    grouped = net.node("Reshape", x, net.integers(1, 2, -1))
    mean = net.node("ReduceMean", grouped, axes=[2])
    swapped = net.node("Slice", mean, *map(net.integers, (-1, -3, 1, -1)))
    for other in (swapped, net.node("Mul", mean, net.weight(168))):
        y = net.node("Reshape", net.node("Sub", grouped, other), net.integers(1, 8, 6, 7))
        summaries_if_right(workspace, net.model(y))


def test_the_statistics_of_two_weights_are_not_taken_for_each_others_scales(workspace):
    net = Net({"x": [1, 8, 15]})
    means = []
    for _ in range(2):
        grouped = net.node("Reshape", net.node("Exp", net.weight(1, 8, 15)), net.integers(1, 2, -1))
        means.append(net.node("ReduceMean", grouped, axes=[2]))
    spread = net.node("Expand", net.node("Mul", *means), net.integers(1, 2, 60))
    y = net.node("Add", "x", net.node("Reshape", spread, net.integers(1, 8, 15)))
    summaries_if_right(workspace, net.model(y))


@pytest.mark.parametrize("sizes", [{}, {"batch": 3}])
def test_an_activation_joins_its_product_across_a_reshape(workspace, sizes):
    net = Net({"x": ["batch" if sizes else 1, 5, 16]})
    rows = net.node("Reshape", "x", net.integers(-1, 16))
    y = net.node("Gemm", rows, net.weight(16, 24), net.weight(24))
    y = net.node("Reshape", y, net.integers(-1, 5, 24))
    gated = net.node("Mul", y, net.node("Sigmoid", net.node("Mul", y, net.constant(1.7))))
    summaries = summaries_if_right(workspace, net.model(net.dense(gated, 24, 8)), **sizes)
    assert all("matmul" in summary for summary in summaries if "sigmoid" in summary)
    assert any("sigmoid" in summary for summary in summaries)

    # The reshaped tensor is needed as it is, too.
    summaries_if_right(workspace, net.model(gated, net.node("Softmax", y)), **sizes)
