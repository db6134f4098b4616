"""Compares a quantised model with ONNX Runtime, which runs each node just as it is written."""

import numpy as np
import onnx

from bench.harness import Peer
from bench.library import Library


def both(workspace, model, *flags):
    """Our outputs, ONNX Runtime's, and the texts of our tasks."""
    path = workspace.save(model) if isinstance(model, onnx.ModelProto) else model
    tasks = workspace.json("compile", path, "-o", "model.so", "--emit=tasks", *flags)["tasks"]
    assert not any("failed its check" in task["note"] for task in tasks)
    peer = Peer(path, optimized=False)
    texts = [file.read_text() for file in (workspace.folder / "tasks").glob("*.task")]
    return Library(workspace.folder / "model.so").run(peer.inputs), peer.run(), texts


def check_model(workspace, model, quantiser, **options):
    """One code that falls the other way moves many after it, but far less than quantising does."""
    path = workspace.save(model)
    exact = Peer(path)
    actual, expected, texts = both(workspace, quantiser(path, exact.feeds, **options))
    plain = exact.run()[0]
    loss = np.linalg.norm(expected[0] - plain) + 1e-5 * np.linalg.norm(plain)
    assert np.linalg.norm(actual[0] - plain) <= 1.3 * loss
    return np.linalg.norm(actual[0] - expected[0]) / loss, texts
