"""What makes tuned models fast, and the profile that shows where their time goes."""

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
    assert "matmul 64 ->" in workspace.run(
        "bench", "m.so", "--dim=rows=50", "--profile", "--runs=1"
    )
