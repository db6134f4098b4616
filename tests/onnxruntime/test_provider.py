"""The execution provider, through ONNX Runtime's own Python API, against its CPU provider."""

import functools
import re
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper

import tunefarm
import tunefarm.onnxruntime
from bench.harness import BUILD
from bench.models import Net
from tests.cli.lasting import LastingFarm
from tests.conftest import small_cnn
from tests.random_control import loop

OURS = "TunefarmExecutionProvider"
IMAGE = {"image": np.random.default_rng(0).standard_normal((1, 8, 20, 20), np.float32)}


def normal(*shape):
    return np.random.default_rng(1).standard_normal(shape, np.float32)


class Sessions:
    """Makes sessions that may not fall back, and keeps what the provider logged for the last."""

    def __init__(self, workspace, capfd):
        self.workspace, self.capfd, self.log = workspace, capfd, ""
        self.cache = workspace.folder / "libraries"

    def open(self, model, config=None, prepare=lambda settings: None, **options):
        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads = 1
        for entry in (config or {}).items():
            settings.add_session_config_entry(*entry)
        prepare(settings)
        options = {"state": self.workspace.state, "cache": self.cache, "threads": 1, **options}
        options = {name: value for name, value in options.items() if value is not None}
        try:
            return onnxruntime.InferenceSession(
                source_of(model), settings, [(OURS, options)], enable_fallback=0
            )
        finally:
            self.log = "\n".join(
                re.findall(r"tunefarm:0 provider\] (.*)", self.capfd.readouterr().err)
            )

    def check(self, model, *feeds, **options):
        session = self.open(model, **options)
        for feed in feeds:
            assert_same(session, model, feed)
        return session

    def taken(self):
        """How many of the outermost graph's nodes, and of how many."""
        return tuple(map(int, re.findall(r"it takes (\d+) of (\d+)", self.log)[-1]))


def source_of(model):
    return model.SerializeToString() if isinstance(model, onnx.ModelProto) else model


def assert_same(session, model, feed):
    peer = onnxruntime.InferenceSession(source_of(model), providers=["CPUExecutionProvider"])
    for ours, theirs in zip(session.run(None, feed), peer.run(None, feed), strict=True):
        if np.asarray(theirs).dtype.kind == "f":
            np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-4, strict=True)
        else:
            np.testing.assert_array_equal(ours, theirs)


@pytest.fixture
def sessions(workspace, capfd):
    assert tunefarm.onnxruntime.register() == OURS
    onnxruntime.set_default_logger_severity(1)
    yield Sessions(workspace, capfd)
    onnxruntime.set_default_logger_severity(2)


def dense_model(seed=0):
    net = Net({"x": ["rows", 32]})
    net.random = np.random.default_rng(seed)
    return net.model(net.node("Relu", net.dense("x", 32, 48)))


def with_foreign_node():
    """Both sides of a node that tunefarm lacks are its own, and one value goes around it."""
    net = Net({"x": ["rows", 32]})
    before = net.dense("x", 32, 32)
    flags = net.node("ai.onnx.ml.Binarizer", before, threshold=0.25)
    model = net.model(net.dense(net.node("Add", flags, before), 32, 8), flags)
    model.opset_import.append(helper.make_opsetid("ai.onnx.ml", 3))
    return model


def test_the_three_documented_lines_run_a_whole_model(workspace, cnn):
    script = f"""
import onnxruntime, tunefarm.onnxruntime
tunefarm.onnxruntime.register()
tunefarm.onnxruntime.register()
session = onnxruntime.InferenceSession("{cnn}", providers=["{OURS}"])
(scores,) = session.run(None, {{"image": [[[[1.0] * 20] * 20] * 8]}})
print(session.get_providers()[0], scores.shape)
"""
    del workspace.environment["TUNEFARM_BIN"]
    assert workspace.run("-c", script, program=sys.executable) == f"{OURS} (1, 1000)\n"
    assert len(list(workspace.folder.glob("cache/tunefarm/onnxruntime/*.so"))) == 1


def test_the_cpp_library_is_a_plugin_too(workspace, cnn):
    script = f"""
import onnxruntime
onnxruntime.register_execution_provider_library("any name", "{BUILD}/lib/libtunefarm.so")
settings = onnxruntime.SessionOptions()
settings.add_provider_for_devices(
    [device for device in onnxruntime.get_ep_devices() if device.ep_name == "{OURS}"], {{}})
print(onnxruntime.InferenceSession("{cnn}", settings).get_providers()[0])
"""
    assert workspace.run("-c", script, program=sys.executable) == f"{OURS}\n"
    assert len(list(workspace.folder.glob("cache/tunefarm/onnxruntime/*.so"))) == 1


def test_it_takes_a_model_from_a_file_from_bytes_and_with_external_data(sessions, cnn):
    apart = sessions.workspace.save(small_cnn(), "apart.onnx", save_as_external_data=True)
    for model in (cnn, small_cnn(), apart):
        sessions.check(model, IMAGE)
        taken, all_nodes = sessions.taken()
        assert taken == all_nodes


def test_threads_run_one_session_at_several_sizes(sessions):
    model = dense_model()
    session = sessions.open(model)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda rows: assert_same(session, model, {"x": normal(rows, 32)}), range(24)))


def test_a_model_is_split_around_an_operator_that_tunefarm_lacks(sessions):
    sessions.check(with_foreign_node(), {"x": normal(5, 32)}, {"x": normal(1, 32)})
    assert "Binarizer 'Binarizer_2' is left out: tunefarm lacks its operator" in sessions.log
    assert sessions.log.count("is compiled") == 2
    taken, all_nodes = sessions.taken()
    assert taken == all_nodes - 1


def test_a_node_that_the_importer_refuses_is_left_alone(sessions):
    net = Net({"x": [1, 1, 4, 4]})
    region = net.constant([0, 0, 0.2, 0.3, 1, 1, 0.9, 0.8])
    method = {"coordinate_transformation_mode": "tf_crop_and_resize", "mode": "linear"}
    cropped = net.node(
        "Resize", net.node("Exp", "x"), region, "", net.integers(1, 1, 3, 3), **method
    )
    sessions.check(net.model(net.node("Sqrt", cropped)), {"x": normal(1, 1, 4, 4)})
    assert re.search("Resize_1.* is left out: .*tf_crop_and_resize", sessions.log)
    assert sessions.taken() == (2, 3)


def test_it_warns_if_it_takes_nothing(sessions):
    net = Net({"x": ["rows", 3], "y": [4, 3]})
    sessions.open(net.model(net.node("Add", "x", "y")), dims="rows=5")
    assert "nothing is compiled; of Add 'Add_0'" in sessions.log


def test_strings_and_sequences_stay_in_onnx_runtime(sessions):
    net = Net({"x": [2, 3]})
    x = net.node("Exp", "x")
    text = net.node("Cast", net.node("ArgMax", x), to=TensorProto.STRING)
    model = net.model(text, net.node("SplitToSequence", x))
    sessions.check(model, {"x": normal(2, 3)})
    assert sessions.taken() == (2, 4)


def test_empty_and_broadcast_axes_get_libraries_of_their_own(sessions):
    net = Net({"x": ["n", 3], "y": ["m", 3]})
    model = net.model(net.node("Add", "x", "y"))
    sizes = [(4, 4), (4, 1), (1, 5), (0, 0), (6, 1), (1, 1)]
    session = sessions.check(model, *({"x": normal(n, 3), "y": normal(m, 3)} for n, m in sizes))
    assert len(list(sessions.cache.iterdir())) == 4
    with pytest.raises(Exception, match=r"INVALID_ARGUMENT.*tunefarm: .*'y'"):
        session.run(None, {"x": normal(2, 3), "y": normal(3, 3)})


def test_a_bad_index_fails_the_run_and_not_the_session(sessions):
    net = Net({})
    model = net.model(net.node("Gather", net.weight(10, 4), net.input("ids", [2], np.int64)))
    session = sessions.open(model)
    with pytest.raises(Exception, match=r"tunefarm: .*Gather"):
        session.run(None, {"ids": np.array([3, 10])})
    assert_same(session, model, {"ids": np.array([3, -1])})


def test_loops_and_computed_sizes_go_in_whole(sessions):
    net = Net({"x": [6]})
    outer = net.node("Tanh", "x")

    def step(_, going, value):
        return [going, net.node("Add", net.node("Sin", value), outer)]

    (looped,) = loop(net, step, net.constant(3, np.int64), net.constant(True, np.bool_), "x")
    model = net.model(net.node("NonZero", net.node("Relu", looped)), looped)
    sessions.check(model, {"x": normal(6)}, {"x": -np.abs(normal(6))})
    assert sessions.taken() == (4, 4)


def test_a_branch_with_a_foreign_node_is_split_within(sessions):
    net = Net({"x": [4, 32]})
    weight = net.weight(32, 32)
    mixed = net.subgraph(
        lambda: [net.node("ai.onnx.ml.Binarizer", net.node("MatMul", "x", weight))]
    )
    plain = net.subgraph(lambda: [net.node("Exp", "x")])
    flag = net.input("flag", [], np.bool_)
    model = net.model(net.node("If", flag, then_branch=mixed, else_branch=plain))
    model.opset_import.append(helper.make_opsetid("ai.onnx.ml", 3))
    sessions.check(model, *({"x": normal(4, 32), "flag": np.array(one)} for one in (True, False)))
    assert sessions.log.count("is compiled") >= 2


@pytest.mark.parametrize(("length", "libraries"), [(2, 0), (40, 2)])
def test_branches_may_be_all_that_reads_an_input(sessions, length, libraries):
    """As in a decoder that is merged with its form for a past."""
    net = Net({"x": ["rows", 32]})

    def branch(op):
        return net.subgraph(
            lambda: [functools.reduce(lambda y, _: net.node(op, y), range(length), "x")]
        )

    flag = net.input("flag", [], np.bool_)
    model = net.model(net.node("If", flag, then_branch=branch("Sin"), else_branch=branch("Tanh")))
    sessions.check(model, *({"x": normal(4, 32), "flag": np.array(one)} for one in (True, False)))
    assert sessions.log.count("is compiled") == libraries


def test_stale_extents_of_inner_values_are_overlooked(sessions):
    model = with_foreign_node()
    for node in model.graph.node[:-2]:
        if node.output[0] not in (output.name for output in model.graph.output):
            model.graph.value_info.append(helper.make_tensor_value_info(node.output[0], 1, [1, 32]))
    sessions.check(model, *({"x": normal(rows, 32)} for rows in (1, 3, 5)))
    assert len(list(sessions.cache.iterdir())) == 3


def test_an_output_may_be_bound_to_an_input(sessions):
    net = Net({"x": ["rows", 32]})
    model = net.model(net.dense("x", 32, 32))
    session, x = sessions.open(model), normal(3, 32)
    both, binding = onnxruntime.OrtValue.ortvalue_from_numpy(x.copy()), session.io_binding()
    binding.bind_ortvalue_input("x", both)
    binding.bind_ortvalue_output(model.graph.output[0].name, both)
    session.run_with_iobinding(binding)
    np.testing.assert_array_equal(both.numpy(), session.run(None, {"x": x})[0])


def test_a_weight_that_the_session_replaces_stays_in_onnx_runtime(sessions):
    net = Net({"x": ["rows", 8]})
    weight = net.weight(8, 8)
    path = sessions.workspace.save(net.model(net.node("Abs", net.node("MatMul", "x", weight))))
    twos = onnxruntime.OrtValue.ortvalue_from_numpy(np.full((8, 8), 2, np.float32))
    session = sessions.open(path, prepare=lambda settings: settings.add_initializer(weight, twos))
    assert session.run(None, {"x": np.ones((1, 8), np.float32)})[0].tolist() == [[16] * 8]
    assert sessions.taken() == (1, 2)


def test_a_weight_that_is_also_an_input_can_be_overridden(sessions):
    net = Net({"x": [3]})
    weight = net.input(net.weight(3), [3])
    model = sessions.workspace.save(net.model(net.node("Mul", "x", weight)))
    sessions.check(model, {"x": normal(3)}, {"x": normal(3), weight: np.ones(3, np.float32)})
    assert sessions.taken() == (1, 1)


def test_a_session_may_replace_external_data(sessions):
    path = sessions.workspace.save(dense_model(), save_as_external_data=True)
    other = dense_model(seed=1).graph.initializer[0]
    values = onnxruntime.OrtValue.ortvalue_from_numpy(onnx.numpy_helper.to_array(other).copy())
    session = sessions.open(
        path, prepare=lambda s: s.add_external_initializers([other.name], [values])
    )
    expected = dense_model()
    expected.graph.initializer[0].CopyFrom(other)
    assert_same(session, expected, {"x": normal(3, 32)})


@pytest.mark.parametrize(
    "keep", [lambda space, model: model, lambda space, model: space.save(model)]
)
def test_the_cache_serves_only_the_same_weights_and_settings(sessions, keep):
    def came_from_cache(seed=0, **options):
        sessions.check(keep(sessions.workspace, dense_model(seed)), {"x": normal(3, 32)}, **options)
        return "is from the cache" in sessions.log

    assert [came_from_cache(), came_from_cache(), came_from_cache(1)] == [False, True, False]
    assert not came_from_cache(threads=2)
    assert not came_from_cache(dims="rows=3")
    assert not came_from_cache(no_winograd=1)
    assert not came_from_cache(cache="off")
    for file in sessions.cache.iterdir():
        start = file.read_bytes()[:5000]
        file.unlink()
        file.write_bytes(start)
    assert [came_from_cache(), came_from_cache()] == [False, True]
    sessions.cache.chmod(0o777)
    assert not came_from_cache()
    assert "nothing is cached: other users may write in" in sessions.log


def test_it_uses_the_winners_of_the_file_in_the_place_of_a_cached_library(sessions, cnn):
    sessions.open(cnn)
    assert "is compiled, with 0 of" in sessions.log
    with pytest.raises(Exception, match="these tasks are not tuned"):
        sessions.open(cnn, strict=True)
    tasks = len(tunefarm.tune(cnn, trials=16, threads=1, state=sessions.workspace.state).tasks)
    sessions.check(cnn, IMAGE, strict=True)
    assert f"with {tasks} of {tasks} tasks tuned" in sessions.log
    assert "is compiled" in sessions.log


def test_it_tunes_the_parts_of_a_split_model(sessions):
    sessions.check(
        with_foreign_node(), {"x": normal(4, 32)}, dims="rows=4", tune=1, trials=6, strict=1
    )
    assert len(re.findall(r"with (\d+) of \1 tasks? tuned", sessions.log)) == 2


def test_it_queues_what_is_missing_with_a_teams_farm_and_then_uses_the_winners(sessions, workspace):
    farm = LastingFarm(workspace)
    _, endpoint, _, key = farm.access()
    team = {"farm": endpoint, "key": key, "state": None, "dims": "rows=3"}
    sessions.open(dense_model(), queue_missing=1, trials=4, **team)
    farm.run("watch", re.search(r"job (\d+) has 1 task to tune", sessions.log)[1])
    sessions.check(dense_model(), {"x": normal(3, 32)}, strict=1, **team)
    assert "with 1 of 1 task tuned" in sessions.log
    farm.stop()


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"thread": 1}, "there is no option 'thread'; the options are: allow_nearest, budget"),
        ({"threads": 0}, "threads is '0', which is no whole number from 1 to 1024"),
        ({"strict": "yes"}, "strict is 'yes', and may be 1, true"),
        ({"dims": "rows"}, "write it as 'batch=1,seq=1..512'"),
        ({"precision": "f8"}, "may be f32, tf32, f16, bf16"),
        ({"schedules": "missing.json"}, "missing.json"),
        ({"target": "z80"}, "z80"),
    ],
)
def test_a_bad_option_is_refused(sessions, options, complaint):
    with pytest.raises(Exception, match=complaint):
        sessions.open(dense_model(), **options)


def write_context(sessions, model, embeds):
    path = sessions.workspace.folder / "out" / "context.onnx"
    path.parent.mkdir()
    config = {"enable": "1", "embed_mode": str(embeds), "file_path": str(path)}
    sessions.open(model, {f"ep.context_{name}": value for name, value in config.items()})
    return path


@pytest.mark.parametrize("embeds", [0, 1])
def test_a_context_model_runs_with_no_compile_wherever_it_is_moved(sessions, embeds, monkeypatch):
    path = write_context(sessions, with_foreign_node(), embeds)
    operators = sorted(node.op_type for node in onnx.load(path).graph.node)
    assert operators == ["Binarizer", "EPContext", "EPContext"]
    assert len(list(path.parent.glob("*.so"))) == 2 - 2 * embeds
    moved = path.parent.rename(path.parent.with_name("moved")) / path.name
    monkeypatch.setenv("TUNEFARM_BIN", str(moved.parent))
    assert_same(sessions.open(moved), with_foreign_node(), {"x": normal(7, 32)})

    monkeypatch.setenv("XDG_CACHE_HOME", str(moved.parent / "another user's"))
    with pytest.raises(Exception, match="machine code that this user did not compile"):
        sessions.open(moved)
    assert_same(sessions.open(moved, trust_context=1), with_foreign_node(), {"x": normal(2, 32)})


def test_the_model_compiler_writes_a_context_model(sessions, cnn):
    settings = onnxruntime.SessionOptions()
    ours = [device for device in onnxruntime.get_ep_devices() if device.ep_name == OURS]
    settings.add_provider_for_devices(
        ours, {"state": str(sessions.workspace.state), "cache": "off"}
    )
    path = cnn.with_name("compiled.onnx")
    onnxruntime.ModelCompiler(settings, str(cnn)).compile_to_file(str(path))
    assert [node.op_type for node in onnx.load(path).graph.node] == ["EPContext"]
    assert_same(sessions.open(path), cnn, IMAGE)


def test_a_damaged_context_model_is_refused(sessions):
    path = write_context(sessions, dense_model(), 0)
    (library,) = path.parent.glob("*.so")
    library.write_bytes(library.read_bytes()[:5000])
    with pytest.raises(Exception, match="the file is cut off"):
        sessions.open(path, trust_context=1)
    with pytest.raises(Exception, match=r"set ep\.context_file_path"):
        sessions.open(onnx.load(path))
    model = onnx.load(path)
    (name,) = (one for one in model.graph.node[0].attribute if one.name == "ep_cache_context")
    name.s = b"../other.so"
    with pytest.raises(Exception, match="not inside the model's folder"):
        sessions.open(sessions.workspace.save(model), trust_context=1)
