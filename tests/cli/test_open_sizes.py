"""With no flags, a library takes every size that its model does."""

import numpy as np
import onnx
import pytest

import tunefarm
from bench.harness import Peer, error_of
from bench.models import Net, encoder


def load(workspace, model, *flags):
    workspace.run("compile", workspace.save(model), "-o", "m.so", *flags)
    return tunefarm.load(workspace.folder / "m.so")


def assert_agrees(workspace, ours, **sizes):
    peer = Peer(workspace.folder / "model.onnx")
    peer.resize(sizes)
    assert error_of(ours.run(None, peer.feeds), peer.run()) < 1e-5, sizes


def ones(*shape):
    return np.ones(shape, np.float32)


def u_net():
    net = Net({"x": ["n", 2, "length"]})
    down = net.node("MaxPool", "x", kernel_shape=[4], strides=[4])
    up = net.node("ConvTranspose", down, net.weight(2, 2, 4), strides=[4])
    return net.model(net.node("Concat", "x", up, axis=1))


def test_an_encoder_is_tuned_and_takes_as_many_tokens_as_it_has_positions(workspace):
    model = workspace.save(encoder(layers=1, width=32, head=16))
    assert workspace.json("tune", model, "--trials", 60, "-o", "m.so")["failures"] == 0
    ours = tunefarm.load(workspace.folder / "m.so")
    assert ours.dims["seq"] == (1, 512)
    for batch, seq in [(1, 1), (2, 512), (700, 9)]:
        assert_agrees(workspace, ours, batch=batch, seq=seq)
    tokens = np.ones((1, 513), np.int64)
    with pytest.raises(tunefarm.InputError, match=r"seq is 513, but .*512"):
        ours.run(None, {"input_ids": tokens, "attention_mask": tokens})


def test_a_u_net_takes_the_multiples_that_it_needs_and_bench_finds_one(workspace):
    ours = load(workspace, u_net())
    for length in (4, 8, 100_000):
        assert_agrees(workspace, ours, n=3, length=length)
    with pytest.raises(tunefarm.InputError, match=r"length is 6, but .*4"):
        ours.run(None, {"x": ones(1, 2, 6)})
    assert workspace.json("bench", "m.so", "--runs=1")["sizes"]["length"] % 4 == 0


def test_a_mask_is_as_long_as_the_past_and_the_new_together(workspace):
    net = Net({"past": [2, "p"], "new": [2, "n"], "mask": [2, "t"]})
    ours = load(
        workspace, net.model(net.node("Mul", net.node("Concat", "past", "new", axis=1), "mask"))
    )
    for p, n in [(0, 3), (5, 1), (4000, 2000)]:
        assert_agrees(workspace, ours, p=p, n=n, t=p + n)
    with pytest.raises(tunefarm.InputError, match=r"t is 4, but that must be .*, which is 5"):
        ours.run(None, {"past": ones(2, 2), "new": ones(2, 3), "mask": ones(2, 4)})
    sizes = workspace.json("bench", "m.so", "--runs=1", "--dim=p=7", "--dim=n=2")["sizes"]
    assert sizes == {"p": 7, "n": 2, "t": 9}


def test_one_name_may_stand_on_axes_of_different_sizes(workspace):
    net = Net({"a": ["n", 4], "b": [4, "n"]})
    ours = load(workspace, net.model(net.node("MatMul", "a", "b")))
    (product,) = ours.run(None, {"a": ones(2, 4), "b": ones(4, 3)})
    assert product.tolist() == [[4] * 3] * 2


@pytest.mark.parametrize("flag", ["--dim=rows=mostly:40", "--input=x=x.npy"])
def test_sizes_that_matter_are_tuned_for_and_others_stay_right(workspace, flag):
    net = Net({"x": ["rows", 64]})
    np.save(workspace.folder / "x.npy", ones(40, 64))
    model = workspace.save(net.model(net.dense("x", 64, 48)))
    job = workspace.json("tune", model, "--trials", 12, "-o", "m.so", flag)
    assert (len(job["tasks"]), job["failures"]) == (1, 0)
    ours = tunefarm.load(workspace.folder / "m.so")
    for rows in (1, 39, 40, 5001):
        assert_agrees(workspace, ours, rows=rows)
    assert workspace.json("bench", "m.so", "--runs=1")["sizes"] == {"rows": 40}


def test_a_run_that_needs_more_memory_than_there_is_fails_and_the_next_works(workspace):
    net = Net({"x": ["n", 1]})
    squares = net.node("Mul", "x", net.node("Transpose", "x"))
    ours = load(workspace, net.model(net.node("MatMul", squares, net.node("MatMul", squares, "x"))))
    with pytest.raises(tunefarm.Error, match="out of memory: these sizes need"):
        ours.run(None, {"x": ones(1 << 20, 1)})
    assert ours.run(None, {"x": ones(2, 1)})[0].tolist() == [[4], [4]]


def test_bench_gives_a_mask_that_is_only_indexed_the_length_that_its_name_says(workspace):
    net = Net({"past": ["p"], "new": ["n"], "mask": ["p + n"]})
    both = net.node("Concat", "past", "new", axis=0)
    zero, one = (net.constant(number, np.int64) for number in (0, 1))
    places = net.node("Range", zero, net.node("Size", both), one)
    model = net.model(net.node("Mul", both, net.node("Gather", "mask", places)))
    workspace.run("compile", workspace.save(model), "-o", "m.so")
    sizes = workspace.json("bench", "m.so", "--runs=1", "--dim=p=600", "--dim=n=2")["sizes"]
    assert sizes["p + n"] == 602


@pytest.mark.parametrize("form", ["listed", "external"])
def test_weights_of_any_form_outlast_an_import_that_starts_again(workspace, form):
    net = Net({"x": ["n", 4], "y": ["m", 4]})
    model = net.model(net.node("MatMul", net.node("Add", "x", "y"), net.weight(4, 3)))
    weight = model.graph.initializer[0]
    if form == "listed":
        weight.float_data[:] = onnx.numpy_helper.to_array(weight).ravel()
        weight.ClearField("raw_data")
    path = workspace.save(model, save_as_external_data=form == "external", size_threshold=0)
    workspace.run("compile", path, "-o", "m.so")
    ours = tunefarm.load(workspace.folder / "m.so")
    assert_agrees(workspace, ours, n=5, m=5)
    with pytest.raises(tunefarm.InputError, match="is broadcast, compile with m=1"):
        ours.run(None, {"x": ones(5, 4), "y": ones(1, 4)})
    with pytest.raises(tunefarm.InputError, match="compile with n=mostly:0"):
        ours.run(None, {"x": ones(0, 4), "y": ones(0, 4)})


def test_open_sizes_that_have_shrunk_can_be_multiplied(workspace):
    net = Net({"x": ["n", 2, "h", "w"]})
    shrunk = net.node("Conv", "x", net.weight(2, 2, 3, 3))
    pooled = net.node("MaxPool", "x", kernel_shape=[3, 3], strides=[2, 2])
    flat = (net.node("Reshape", image, net.integers(-1, 2)) for image in (shrunk, pooled))
    ours = load(workspace, net.model(*flat))
    for n, h, w in [(1, 3, 3), (2, 9, 6)]:
        assert_agrees(workspace, ours, n=n, h=h, w=w)


def test_a_branch_that_cannot_be_compiled_is_named_at_once(workspace):
    net = Net({"x": [2, 3]})
    test = net.input("test", [], np.bool_)
    good = net.subgraph(lambda: [net.node("Relu", "x")])
    bad = net.subgraph(lambda: [net.node("Transpose", "x", perm=[2, 0, 1])])
    model = net.model(net.node("If", test, then_branch=bad, else_branch=good))
    with pytest.warns(UserWarning, match=r"(?s)the then_branch of If .* will fail: .*perm"):
        tunefarm.compile(model, state=workspace.state, progress=False)


@pytest.mark.parametrize("target", ["native", "x86-64-v4+bf16", "aarch64", "cuda:sm_90"])
def test_a_schedule_has_room_to_pad_the_largest_tensor(workspace, target):
    """Open sizes end where that tensor meets the limit."""
    net = Net({"x": ["n", 16, 32, 32], "q": ["b", "h", "m", "d"], "k": ["b", "h", "s", "d"]})
    filtered = net.node("Conv", "x", net.weight(16, 16, 3, 3), pads=[1, 1, 1, 1])
    scores = net.node("MatMul", "q", net.node("Transpose", "k", perm=[0, 1, 3, 2]))
    model = workspace.save(net.model(filtered, scores))
    assert "wrote m.so" in workspace.run("compile", model, "-o", "m.so", "--target", target)
    if target == "native":
        ours = tunefarm.load(workspace.folder / "m.so")
        assert_agrees(workspace, ours, n=3, b=2, h=3, m=5, s=7, d=9)
