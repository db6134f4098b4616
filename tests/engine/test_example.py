"""A C++ program of a user's own, built against the installed library."""

import numpy as np
import pytest

from bench.harness import Peer
from tests.conftest import build_example


def test_it_tunes_and_runs_a_model(workspace, cnn):
    environment = {**workspace.environment}
    del environment["TUNEFARM_BIN"]  # The library finds the programs that were installed with it.
    program = build_example(workspace, "embed")
    trials, result = workspace.run(cnn, program=program, env=environment).splitlines()
    assert int(trials.split()[0]) == workspace.json("jobs")["jobs"][0]["trials"] > 0
    [expected] = Peer(cnn).session.run(None, {"image": np.ones((1, 8, 20, 20), np.float32)})
    assert float(result.split()[-1]) == pytest.approx(expected.flat[0], rel=1e-4)
