"""One library serves every size in a range."""

import itertools

import numpy as np
import pytest
from onnx import TensorProto

from bench.harness import Peer, error_of
from bench.library import Library
from bench.models import Net


def batch_product():
    net = Net({"a": [3, "m", "k"], "b": [3, "k", "m"]})
    return net.model(net.node("Relu", net.node("MatMul", "a", "b")))


def test_one_job_tunes_bands_that_cover_the_ranges_and_every_size_is_right(workspace):
    model, flags = workspace.save(batch_product()), ("--dim", "m=1..70", "--dim", "k=1..20")
    job = workspace.json("tune", model, "--trials", 40, "-o", "m.so", *flags)
    assert (job["trials"], job["failures"]) == (40, 0)
    assert len(job["tasks"]) > 1
    sources = {task["source"] for task in workspace.json("best", model, *flags)["tasks"]}
    assert sources == {"tuned"}

    library, peer = Library(workspace.folder / "m.so"), Peer(model)
    for m, k in itertools.product(range(1, 71), [1, 2, 7, 20]):
        bands = [task["sizes"] for task in job["tasks"]]
        assert sum(b["m"][0] <= m <= b["m"][1] and b["k"][0] <= k <= b["k"][1] for b in bands) == 1
        peer.resize({"m": m, "k": k})
        assert error_of(library.run(peer.inputs), peer.run()) < 1e-5, (m, k)


def test_sizes_outside_the_range_or_at_odds_are_errors(workspace):
    library = workspace.load(batch_product(), "--dim=m=2..8", "--dim=k=1..4")

    def run(a, b, output=None):
        into = [np.zeros(output, np.float32)] if output else None
        return library.run([np.zeros(a, np.float32), np.zeros(b, np.float32)], into)

    for m in (1, 9):
        with pytest.raises(
            RuntimeError, match=rf"'a' is float32\[3, {m}, 4\], so m is {m}, but .* m=2..8"
        ):
            run([3, m, 4], [3, 4, m])
    with pytest.raises(
        RuntimeError, match=r"'b' is float32\[3, 2, 5\], so k is 2, but in 'a' it is 4"
    ):
        run([3, 5, 4], [3, 2, 5])
    with pytest.raises(
        RuntimeError, match=r"'a' must be float32\[3, m, k\], but it is float32\[2, 5, 4\]"
    ):
        run([2, 5, 4], [3, 4, 5])
    with pytest.raises(
        RuntimeError, match=r"must be float32\[3, 5, 5\], but it is float32\[3, 4, 4\]"
    ):
        run([3, 5, 4], [3, 4, 5], [3, 4, 4])


def test_run_takes_its_sizes_from_the_files_and_bench_from_flags(workspace):
    workspace.run(
        "compile", workspace.save(batch_product()), "-o", "m.so", "--dim=m=1..8", "--dim=k=1..4"
    )
    np.save(workspace.folder / "a.npy", np.ones([3, 5, 2], np.float32))
    np.save(workspace.folder / "b.npy", np.ones([3, 2, 5], np.float32))
    workspace.run("run", "m.so", "--input", "a=a.npy", "b=b.npy", "--output", ".")
    assert np.load(workspace.folder / "0.npy").tolist() == np.full([3, 5, 5], 2).tolist()
    assert "compiled for k=1..4" in workspace.run(
        "run", "m.so", "--input", "a=b.npy", "b=a.npy", "--output", ".", status=2
    )

    def sizes(*flags):
        return workspace.json("bench", "m.so", "--runs=1", *flags)["sizes"]

    assert sizes("--dim=m=3") == {"m": 3, "k": 4}
    assert sizes("--input", "a=a.npy") == {"m": 5, "k": 2}
    assert "one size from 1 to 8" in workspace.run("bench", "m.so", "--dim=m=9", status=2)


def test_a_flag_can_name_any_open_dimension_named_or_not(workspace):
    net = Net({"x": ["batch", None], "y": ["batch", "past + 1"]})
    model = net.model(net.node("Add", "x", "y"))
    flags = ("--dim=batch=2", "--dim=x:1=1..9")
    ones = np.ones([2, 4], np.float32)
    assert workspace.load(model, *flags, "--dim=past + 1=x:1").run([ones, ones])[0].sum() == 16


def test_a_range_that_outgrows_the_model_is_refused(workspace):
    net = Net({"x": ["seq", 4]})
    length = net.node("Shape", "x", end=1)
    positions = net.node("Slice", net.weight(16, 4), net.integers(0), length)
    model = net.model(net.node("Add", "x", positions))
    assert "float32[min(seq, 16), 4]" in workspace.refusal(model, "--dim=seq=1..17")
    assert len(workspace.json("tasks", "model.onnx", "--dim=seq=1..16")["tasks"]) == 1


def test_sizes_that_pass_through_other_types_and_into_the_data(workspace):
    net = Net({"x": ["n"]})
    count = net.node("Cast", net.node("Shape", "x"), to=TensorProto.FLOAT)
    half = net.node(
        "Cast", net.node("Floor", net.node("Div", count, net.constant(2))), to=TensorProto.INT32
    )
    first = net.node("Slice", "x", net.constant([0], np.int32), half)
    library = workspace.load(net.model(net.node("Div", first, count)), "--dim=n=2..99")
    assert library.run([np.float32([5, 10, 15, 20, 25])])[0].tolist() == [1, 2]


def test_a_product_of_sizes_divides_by_one_of_them(workspace):
    net = Net({"x": ["batch", "seq"]})
    batch = net.node("Gather", net.node("Shape", "x"), net.constant(0, np.int64))
    length = net.node("Div", net.node("Size", "x"), batch)
    steps = net.node("Range", net.constant(0, np.int64), length, net.constant(1, np.int64))
    model = net.model(net.node("Add", "x", net.node("Cast", steps, to=TensorProto.FLOAT)))
    library = workspace.load(model, "--dim=batch=1..4", "--dim=seq=1..9")
    assert library.run([np.ones([2, 3], np.float32)])[0].tolist() == [[1, 2, 3]] * 2


def test_a_convolutional_network_over_open_image_sizes(workspace):
    net = Net({"x": ["n", 3, "h", "w"]})
    x = net.node("Relu", net.conv_norm("x", (3, 16), 3, 2))
    x = net.node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4, ceil_mode=1)
    x = net.node(
        "Conv", x, net.weight(16, 1, 3, 3), group=16, auto_pad="SAME_UPPER", strides=[2, 2]
    )
    sizes = net.node("Concat", net.node("Shape", x, end=2), net.node("Shape", "x", start=2), axis=0)
    model = net.model(
        net.node("Resize", x, "", "", sizes, mode="linear"), net.node("GlobalAveragePool", x)
    )
    library = workspace.load(model, "--dim=n=1..2", "--dim=h=4..64", "--dim=w=4..64")
    peer = Peer(workspace.folder / "model.onnx")
    for n, h, w in [(1, 4, 4), (2, 64, 64), (1, 37, 5), (2, 18, 51)]:
        peer.resize({"n": n, "h": h, "w": w})
        assert error_of(library.run(peer.inputs), peer.run()) < 1e-5


def test_a_decoding_step_whose_mask_is_one_longer_than_its_past(workspace):
    net = Net({"past": [2, "p", 4], "new": [2, 1, 4], "mask": [1, "t"]})
    keys = net.node("Concat", "past", "new", axis=1)
    scores = net.node("MatMul", "new", net.node("Transpose", keys, perm=[0, 2, 1]))
    model = net.model(
        net.node("MatMul", net.node("Softmax", net.node("Add", scores, "mask")), keys), keys
    )
    assert "'q' is no size" in workspace.refusal(model, "--dim=p=1..30", "--dim=t=q+1")
    library = workspace.load(model, "--dim=p=1..30", "--dim=t=p + 1")
    peer = Peer(workspace.folder / "model.onnx")
    for p in (1, 8, 30):
        peer.resize({"p": p, "t": p + 1})
        assert error_of(library.run(peer.inputs), peer.run()) < 1e-5
    peer.resize({"p": 5, "t": 5})
    with pytest.raises(RuntimeError, match=r"so t is 5, but that must be p \+ 1, which is 6"):
        library.run(peer.inputs)


def halved(net, x, stride=2, **more):
    return net.node("MaxPool", x, kernel_shape=[3], strides=[stride], pads=[1, 1], **more)


def two_ways_down(net, _):
    return net.node("Add", halved(net, halved(net, "x")), halved(net, "x", 4))


def down_up_and_cropped(net, length):
    longer = net.node("ConvTranspose", halved(net, "x"), net.weight(2, 2, 2), strides=[2])
    return net.node("Add", "x", net.node("Slice", longer, net.integers(0), length, net.integers(2)))


def padded_to_windows(net, length):
    extra = net.node("Mod", net.node("Neg", length), net.integers(7))
    padded = net.node("Pad", "x", net.node("Concat", net.integers(0, 0, 0, 0, 0), extra, axis=0))
    count = net.node("Div", net.node("Cast", length, to=TensorProto.FLOAT), net.constant(7))
    windows = net.node("Cast", net.node("Ceil", count), to=TensorProto.INT64)
    return net.node(
        "Reshape", padded, net.node("Concat", net.integers(-1), windows, net.integers(7), axis=0)
    )


def second_half(net, length):
    middle = net.node("Div", length, net.integers(2))
    return net.node("Slice", "x", middle, length, net.integers(2))


def many_pools(net, _):
    x = "x"
    for _ in range(6):
        x = halved(net, x, ceil_mode=1)
    return x


@pytest.mark.parametrize(
    "build", [two_ways_down, down_up_and_cropped, padded_to_windows, second_half, many_pools]
)
def test_shapes_that_fit_at_every_size_though_their_formulas_differ(workspace, build):
    net = Net({"x": ["b", 2, "n"]})
    model = net.model(build(net, net.node("Shape", "x", start=2)))
    library = workspace.load(model, "--dim=b=1..2", "--dim=n=2..60")
    peer = Peer(workspace.folder / "model.onnx")
    for n in range(2, 61):
        peer.resize({"b": 1 + n % 2, "n": n})
        assert error_of(library.run(peer.inputs), peer.run()) < 1e-5
