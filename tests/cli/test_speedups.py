"""What makes tuned models fast, and the profile that shows where their time goes."""

from pathlib import Path

import numpy as np
import pytest

from bench.models import Net


def test_the_search_takes_winograd_unless_a_flag_forbids_it(workspace):
    net = Net({"image": [1, 64, 16, 16]})
    model = workspace.save(net.classify(net.node("Relu", net.conv_norm("image", (64, 64), 3)), 64))
    keys = []
    for flags, expected in (((), True), (("--no-winograd",), False)):
        flags = (model, "--threads", 1, *flags)
        assert workspace.json("tune", *flags, "--trials", 12)["failures"] == 0
        tasks = workspace.json("compile", *flags, "-o", f"{expected}.so", "--strict")["tasks"]
        assert any("winograd" in task["schedule"] for task in tasks) == expected
        assert workspace.error_against_peer(model, f"{expected}.so") < 1e-5
        keys.append({task["key"] for task in tasks})
    assert len(keys[0] - keys[1]) == 1


def test_a_profile_has_each_task_at_the_sizes_of_the_run(workspace):
    net = Net({"x": ["rows", 64]})
    y = "x"
    for _ in range(3):
        y = net.node("MatMul", y, net.weight(64, 64))
    model = workspace.save(net.model(net.node("Softmax", y)))
    known = workspace.json("compile", model, "--dim", "rows=1..100", "-o", "m.so")["tasks"]
    profile = workspace.json("bench", "m.so", "--dim", "rows=50", "--profile", "--runs", 5)["tasks"]
    product, softmax = sorted(profile, key=lambda task: -task["uses"])
    assert (product["uses"], product["flops"], softmax["uses"]) == (3, 2 * 50 * 64 * 64, 1)
    assert product["bytes"] == 4 * 64 * (64 + 2 * 50)
    assert product["total_ms"] == pytest.approx(3 * product["ms"])
    assert product["roofline_share"] > 0
    assert {product["key"], softmax["key"]} <= {task["key"] for task in known}
    assert "matmul 64 -> 50x64\n" in workspace.run(
        "bench", "m.so", "--dim=rows=50", "--profile", "--runs=1"
    )


def test_bf16_calls_the_hardwares_products_and_says_how_far_the_outputs_move(workspace, cnn):
    net = Net({"x": ["rows", 64]})
    model = workspace.save(
        net.model(net.dense(net.node("Relu", net.dense("x", 64, 40)), 40, 24)), "mlp.onnx"
    )
    flags = (model, "--dim=rows=1..5", "--precision=bf16", "-o", "m.so", "--emit", "out")
    assert "would only slow x86-64-v3 down" in workspace.run(
        "compile", *flags, "--target=avx2", status=2
    )

    workspace.run("compile", *flags, "--target=x86-64-v4+bf16")
    assert all("vdpbf16ps" in file.read_text() for file in workspace.folder.glob("out/*.s"))
    drift = workspace.json("compile", *flags, "--target=cuda:sm_80")["drift"]
    assert [".bf16.bf16.f32" in f.read_text() for f in workspace.folder.glob("out/*.ptx")] == [
        True
    ] * 2
    assert 1e-4 < drift["error"] < 2e-2
    assert 0.9999 < drift["cosine"] < 1
    assert not list(workspace.folder.glob("*float32*"))

    if "avx512_bf16" in Path("/proc/cpuinfo").read_text():
        job = workspace.json("tune", cnn, "--precision=bf16", "--trials", 16, "-o", "cnn.so")
        assert (job["target"], job["failures"]) == ("x86-64-v4+bf16", 0)
        assert 1e-5 < workspace.error_against_peer(cnn, "cnn.so") < 2e-2


@pytest.mark.parametrize("window", [3, 7])
def test_bf16_takes_a_first_layer_of_three_channels(workspace, window):
    net = Net({"x": [1, 3, 96, 97]})
    y = net.node("Conv", "x", net.weight(32, 3, window, window), strides=[2, 2], pads=[1] * 4)
    y = net.node("MaxPool", y, kernel_shape=[2, 2], strides=[2, 2])
    model = workspace.save(net.model(net.node("Conv", y, net.weight(32, 32, 1, 1))))
    flags = ("--precision=bf16", "--target=x86-64-v4+bf16", "-o", "m.so", "--emit", "out")
    tasks = workspace.json("compile", model, *flags)["tasks"]
    (first,) = (task for task in tasks if f"conv {window}x{window + 1}x3" in task["summary"])
    assembly = (workspace.folder / f"out/{first['key']}.s").read_text()
    assert "vdpbf16ps" in assembly
    assert "vcvtneps2bf16" in assembly
    if "avx512_bf16" in Path("/proc/cpuinfo").read_text():
        assert 1e-5 < workspace.error_against_peer(model, "m.so") < 2e-2
    on_gpu = workspace.json("compile", model, flags[0], "--target=cuda:sm_80", "-o", "gpu.so")
    assert 1e-5 < on_gpu["drift"]["error"] < 2e-2


@pytest.mark.gpu
def test_bf16_claims_no_cosine_for_outputs_that_it_cannot_compare(workspace):
    flags = ("--precision=bf16", "--target=cuda:sm_80", "-o", "m.so")
    net = Net({"x": [8, 64]})
    y = net.dense("x", 64, 32)
    zeros = workspace.save(net.model(net.node("Sub", y, y)))
    assert workspace.json("compile", zeros, *flags)["drift"] is None

    net = Net({"x": [8, 64]})  # Near the largest float32, a weight rounds to infinity.
    weights = np.zeros((64, 32), np.float32)
    weights[0] = 3.4e38
    tiny = net.node("Mul", "x", net.constant(np.array(1e-3, np.float32)))
    overflowing = workspace.save(net.model(net.node("MatMul", tiny, net.constant(weights))))
    assert workspace.json("compile", overflowing, *flags)["drift"]["cosine"] == 0


def widening_block():
    net = Net({"image": [1, 8, 40, 40]})
    x = net.node("Relu", net.conv_norm("image", (8, 48), 1))
    x = net.node("Relu", net.conv_norm(x, (48, 48), 3, group=48))
    return net.classify(net.conv_norm(x, (48, 8), 1), 8)


def test_a_chain_races_fused_and_unfused_and_the_job_times_the_whole_model(workspace):
    model = workspace.save(widening_block())
    job = workspace.json("tune", model, "--threads", 2, "--trials", 30, "-o", "m.so")
    (chain,) = (task for task in job["tasks"] if " | " in task["summary"])
    assert chain["summary"].count(" | ") == 2
    assert (job["failures"], job["model_note"]) == (0, "")
    assert workspace.error_against_peer(model, "m.so") < 1e-5
    assert all(task["model_ms"] > 0 for task in job["tasks"])

    stored = workspace.json("watch", job["job"])
    for field in ("model_default_ms", "model_best_ms"):
        assert stored[field] == pytest.approx(job[field])
    assert "the whole model: " in workspace.run("watch", job["job"])
    assert "the whole model: " in workspace.run("tune", model, "--trials", 8, "--no-learning")
