"""The Python package."""

import os
import pickle
import signal
import sys
import threading

import numpy as np
import pytest
from onnx import helper

import tunefarm
from bench.cluster import wait_for
from bench.harness import Peer, error_of
from bench.models import Net
from tests.conftest import small_cnn


class Foreign:
    """Another framework's tensor."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def times(factor):
    net = Net({"x": ["rows", 3]})
    return net.model(net.node("Mul", "x", net.constant(factor)))


def doubler(workspace, name="m.so", factor=2):
    tunefarm.compile(
        times(factor), workspace.folder / name, dims={"rows": (1, 8)}, state=workspace.state
    )
    return tunefarm.load(workspace.folder / name)


def test_it_tunes_looks_up_compiles_and_runs_like_a_session(workspace, cnn):
    shown, options = [], {"state": workspace.state, "threads": 1}
    assert {task.source for task in tunefarm.lookup(cnn, **options)} == {"default"}
    job = tunefarm.tune(small_cnn(), trials=16, progress=shown.append, **options)
    assert job.trials == 16
    assert job.failures == 0
    assert 0 < shown[-1].share <= 1
    found = tunefarm.lookup(cnn, **options)
    assert [(task.key, task.source) for task in found] == [(t.key, "tuned") for t in job.tasks]

    model = tunefarm.load(
        tunefarm.compile(cnn, workspace.folder / "m.so", strict=True, **options).output
    )
    peer = Peer(cnn)
    assert error_of(model.run(None, peer.feeds), peer.run()) < 1e-5
    for ours, theirs in zip(
        model.get_inputs() + model.get_outputs(),
        peer.session.get_inputs() + peer.session.get_outputs(),
        strict=True,
    ):
        assert (ours.name, ours.shape, ours.type) == (theirs.name, theirs.shape, theirs.type)


def test_tensors_are_not_copied_and_may_come_from_anywhere(workspace):
    model, x = doubler(workspace), np.arange(12, dtype=np.float32).reshape(4, 3)
    [name] = [port.name for port in model.get_outputs()]
    assert model.get_inputs()[0].shape == ["rows", 3]
    for given in (x, Foreign(x), x.__dlpack__(), x.tolist(), np.asfortranarray(x), x.astype(">f4")):
        np.testing.assert_array_equal(model.run([name], {"x": given})[0], 2 * x)
    for given in (x, Foreign(x)):  # Only the very same memory can overlap the output.
        with pytest.raises(tunefarm.InputError, match="overlaps"):
            model.run(None, {"x": given}, out={name: x})
    result = np.zeros_like(x)
    model.run(None, {"x": x}, out={name: Foreign(result)})
    np.testing.assert_array_equal(result, 2 * x)


def test_loading_a_path_again_gives_what_is_there_now(workspace):
    x = {"x": np.ones((1, 3), np.float32)}
    models = [doubler(workspace, factor=factor) for factor in (2, 3)]
    assert [model.run(None, x)[0][0, 0] for model in models] == [2, 3]


def test_libraries_that_come_and_go_in_one_place_are_never_mixed_up(workspace):
    x, path = {"x": np.ones((1, 3), np.float32)}, workspace.folder / "same.so"
    for factor in (2, 3, 4):
        compiled = tunefarm.compile(times(factor), dims={"rows": (1, 8)}, state=workspace.state)
        with pytest.raises(tunefarm.InputError):  # Its error's text keeps a library loaded.
            compiled.run(None, {"x": np.ones((9, 3), np.float32)})
        assert compiled.run(None, x)[0][0, 0] == factor
        compiled.save(workspace.folder / "saved.so")
        path.write_bytes((workspace.folder / "saved.so").read_bytes())  # The same file each time.
        assert tunefarm.load(path).run(None, x)[0][0, 0] == factor
        del compiled


def test_a_result_in_memory_answers_as_a_session_does(workspace):
    net = Net({"x": ["batch", "seq"]})
    longer = net.node("Pad", "x", net.integers(0, 0, 0, 1))
    model = net.model(longer)
    model.graph.output[0].CopyFrom(helper.make_tensor_value_info(longer, 1, ["rows", None]))
    dims = {"batch": (1, 4), "seq": (2, 9)}
    compiled = tunefarm.compile(model, dims=dims, state=workspace.state)
    assert (compiled.output, compiled.dims, compiled.gain.speedup) == (None, dims, 1)
    assert not workspace.state.exists()
    [output] = compiled.get_outputs()
    assert (output.type, output.shape) == ("tensor(float)", ["rows", "seq + 1"])
    assert output.ranges == {"rows": (1, 4), "seq + 1": (3, 10)}
    assert compiled.run(None, {"x": [[1, 2]]})[0].tolist() == [[1, 2, 0]]
    assert pickle.loads(pickle.dumps(compiled)).tasks == compiled.tasks


def test_a_warning_is_not_hidden_with_the_progress(workspace):
    plan = tunefarm.compile(times(2), dims={"rows": 8}, state=workspace.state).plan
    (workspace.folder / "m.plan").write_text(plan.replace("rewrites ", "rewrites bogus "))
    workspace.run("import", "m.plan")
    with pytest.warns(UserWarning, match="no rewrite 'bogus'"):
        tunefarm.compile(times(2), dims={"rows": 8}, state=workspace.state, progress=False)


def test_a_farm_runs_jobs_side_by_side_and_cancels_one(workspace, cnn):
    with tunefarm.Farm(state=workspace.state) as farm:
        endless = farm.submit(cnn, budget="1h", trials=10**6, threads=1, progress=False)
        short = farm.submit(times(2), dims={"rows": 8}, trials=3, threads=1).wait()
        assert not short.interrupted
        with pytest.raises(TimeoutError, match="still running"):
            endless.wait(timeout=0)
        wait_for(lambda: " -> " in endless.progress.text, "the defaults to be timed")
        endless.cancel()
        tuned = endless.wait()
        assert endless.done()
        assert tuned.interrupted
        assert tuned.gain.speedup == tuned.gain.default_ms / tuned.gain.best_ms
        peer = Peer(cnn)
        assert error_of(farm.compile(cnn, threads=1).run(None, peer.feeds), peer.run()) < 1e-5
    assert not workspace.processes()
    with pytest.raises(tunefarm.InputError, match="closed"):
        farm.lookup(cnn)


def test_a_library_that_is_cut_off_anywhere_is_refused(workspace):
    doubler(workspace)
    script = """
import pathlib, tunefarm
whole = pathlib.Path("m.so").read_bytes()
for size in [40, 100, *range(1000, len(whole), len(whole) // 20), len(whole) - 1]:
    for length in (size, len(whole)) if 99 < size < len(whole) - 200 else (size,):
        pathlib.Path("cut.so").write_bytes(whole[:size].ljust(length, bytes(1)))
        try:
            tunefarm.load("cut.so")
            print("loaded", size)
        except tunefarm.InputError as error:
            print(str(error).rpartition(": ")[2])
"""
    said = workspace.run("-c", script, program=sys.executable)
    assert set(said.splitlines()) == {"the file is cut off"}


def test_mistakes_raise_exceptions_that_name_the_cause(workspace, cnn):
    model, x = doubler(workspace), np.ones((2, 3), np.float32)
    for call, cause in (
        (lambda: model.run(None, {}), "these inputs are missing: x"),
        (lambda: model.run(None, {"x": x, "y": x}), "there is no input 'y'"),
        (lambda: model.run(["z"], {"x": x}), "there is no output 'z'"),
        (lambda: model.run(None, {"x": x.astype(float)}), "float64"),
        (lambda: model.run(None, {"x": np.ones((9, 3), "f")}), "rows=1..8"),
        (lambda: tunefarm.load(cnn), "it is not a shared library"),
        (lambda: tunefarm.load(workspace.folder / "absent.so"), "No such file"),
        (lambda: tunefarm.tune(cnn, budget="soon"), "^budget=: 'soon' is not a positive time"),
        (lambda: tunefarm.tune(cnn, trials=0), "^trials=0 is not a whole number"),
        (lambda: tunefarm.compile(cnn, precision="f8"), '^precision="f8": it may be'),
        (lambda: tunefarm.compile(cnn, cnn), "^output=.* would overwrite the model"),
        (lambda: tunefarm.compile(cnn, state=workspace.state).save(cnn), "would overwrite"),
        (lambda: tunefarm.compile(cnn, schedules="plan 1\nname m"), "the path of a file"),
        (lambda: tunefarm.lookup(workspace.folder / "absent.onnx"), "absent.onnx"),
    ):
        with pytest.raises(tunefarm.InputError, match=cause):
            call()
    with pytest.raises(tunefarm.Error, match="not tuned"):
        tunefarm.compile(cnn, workspace.folder / "no.so", strict=True, state=workspace.state)
    with pytest.raises(TypeError, match="'thread'"):
        tunefarm.lookup(cnn, thread=1)


def test_a_run_lets_other_threads_go_on(workspace):
    task = workspace.folder / "slow.task"
    task.write_text(
        "task 1\ninput x: float32[1]\n"
        "y[] = sum(i < 4096, j < 4096) sin(x[0] + float32(i + j))\noutput y"
    )
    model = tunefarm.load(
        tunefarm.compile(task, task.with_suffix(".so"), state=workspace.state, threads=1).output
    )
    out, interval = {"y": np.zeros((), np.float32)}, sys.getswitchinterval()
    sys.setswitchinterval(1000)  # So this thread runs only when the other gives the lock up.
    try:
        feeds = {"x": np.ones(1, np.float32)}
        runner = threading.Thread(
            target=lambda: [model.run(None, feeds, out=out) for _ in range(3)]
        )
        runner.start()
        was_running = runner.is_alive()
        runner.join()
    finally:
        sys.setswitchinterval(interval)
    assert was_running
    assert out["y"] != 0


def test_ctrl_c_raises_and_keeps_the_trials(workspace, cnn):
    script = f"""
import signal, tunefarm
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits none.
try:
    tunefarm.tune({str(cnn)!r}, budget="10m", progress=lambda now: print(now.text, flush=True))
except KeyboardInterrupt:
    print("sources:", {{task.source for task in tunefarm.lookup({str(cnn)!r})}})
"""
    process = workspace.start("-c", script, program=sys.executable)
    while not any(word.isdigit() and int(word) > 10 for word in process.stdout.readline().split()):
        assert process.poll() is None
    os.killpg(process.pid, signal.SIGINT)
    assert "sources: {'tuned'}" in process.communicate(timeout=60)[0]


def test_running_a_library_needs_only_numpy(workspace):
    doubler(workspace)
    script = """
import sys
before = set(sys.modules)
import tunefarm
print(tunefarm.load("m.so").run(None, {"x": [[1, 2, 3]]})[0].tolist())
print(sorted({name.split(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names))
print([name for name in ("LLVM", "libpq", "zmq", "fmt") if name in open("/proc/self/maps").read()])
"""
    environment = {
        "PYTHONPATH": workspace.environment["PYTHONPATH"],
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    out = workspace.run("-c", script, program=sys.executable, env=environment)
    assert out.splitlines() == ["[[2.0, 4.0, 6.0]]", "['numpy', 'tunefarm']", "[]"]
