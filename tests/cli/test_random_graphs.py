"""Random small graphs match ONNX Runtime. `./dev fuzz` tries others."""

import os

import numpy as np
import pytest

from bench.harness import Peer
from bench.library import Library
from tests.conftest import on_each_target
from tests.random_control import RandomControl
from tests.random_graph import RandomGraph

FIRST = int(os.environ.get("TUNEFARM_TEST_SEED", "0"))
SEEDS = range(FIRST, FIRST + int(os.environ.get("TUNEFARM_TEST_CASES", "120")))


def check(workspace, graph, *flags):
    path = workspace.save(graph.model)
    workspace.run("compile", path, "-o", "model.so", *flags)
    library, peer = Library(workspace.folder / "model.so"), Peer(path, optimized=False)
    for choose in (min, max, *[lambda ends: graph.random.randint(*ends)] * 3):
        peer.resize({name: choose(ends) for name, ends in graph.ranges.items()})
        for actual, expected in zip(library.run(peer.inputs), peer.run(), strict=True):
            tolerance = 1e-4 * max(1, np.abs(expected).max())
            np.testing.assert_allclose(actual, expected, 0, tolerance, strict=True)


@pytest.mark.parametrize("seed", SEEDS)
@on_each_target
def test_a_random_graph_at_the_ends_of_its_ranges_and_between(workspace, seed):
    graph = RandomGraph(seed)
    flags = [f"--dim={name}={low}..{high}" for name, (low, high) in graph.ranges.items()]
    check(workspace, graph, *flags)


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 3 + 1])
@on_each_target
def test_a_random_graph_with_control_flow_and_state_and_no_flags(workspace, seed):
    check(workspace, RandomControl(seed))
