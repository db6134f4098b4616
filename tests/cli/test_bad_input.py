"""Bad input gets a message that names the cause, and the right exit status."""

import resource
import subprocess

import numpy as np
import pytest
from onnx import TensorProto

from bench.harness import TUNEFARM
from bench.models import Net, product


@pytest.mark.parametrize("command", [["tune"], ["compile", "-o", "m.so"], ["tasks"], ["best"]])
def test_files_that_are_not_whole_models(workspace, cnn, command):
    whole = cnn.read_bytes()
    causes = {
        b"": "the file is empty",
        whole[: len(whole) // 2]: "cut off",
        whole[:-1]: "cut off",
        whole[:-6]: "cut off",
        b"hello\n" * 9: "not an ONNX model",
        b"version https://git-lfs.github.com/spec/v1\n": "Git LFS pointer",
    }
    for contents, cause in causes.items():
        cnn.write_bytes(contents)
        complaint = workspace.run(*command, cnn, status=2)
        assert complaint.startswith(f"error: {cnn}: ")
        assert cause in complaint
    assert "No such file" in workspace.run(*command, "missing.onnx", status=2)
    assert "Is a directory" in workspace.run(*command, ".", status=2)
    assert list(workspace.folder.iterdir()) == [cnn]


def test_all_unknown_operators_are_listed_at_once(workspace):
    net = Net({"x": [4]})
    y = net.node("Relu", net.node("Frobnicate", net.node("Frobnicate", "x")), domain="com.acme")
    complaint = workspace.run("tasks", workspace.save(net.model(y)), status=2)
    assert "Frobnicate: 2 nodes, first Frobnicate 'Frobnicate_0'" in complaint
    assert "com.acme.Relu: 1 node" in complaint


@pytest.mark.parametrize(
    ("op", "shapes", "attributes", "cause"),
    [
        ("Transpose", [], {"perm": [1, 2, 0]}, "perm [1, 2, 0] has 3 axes, but its input"),
        ("Transpose", [], {"perm": [1, 2, 0, 1]}, "must list each axis from 0 to 3 once"),
        ("MatMul", [[5, 3]], {}, "must match the rows of the second"),
        ("Add", [[3]], {}, "do not broadcast together"),
        ("Conv", [[4, 2, 3, 3]], {}, "do not fit its input with group = 1"),
        ("Conv", [[4, 3, 9, 9]], {}, "larger than its padded input"),
        ("Conv", [[4, 3, 3, 3]], {"strides": [0, 1]}, "strides is [0, 1]"),
        ("Conv", [], {}, "input number 2 is missing"),
        ("MaxPool", [], {"kernel_shape": 3}, "kernel_shape must be INTS"),
        ("Reshape", [[2]], {}, "must be int64 or int32"),
        ("Relu", [], {"slope": 2.0}, "does not know its attribute 'slope'"),
        ("Relu", [[1]], {}, "it has 2 inputs, but takes at most 1"),
        ("Not", [], {}, "only for bool"),
        ("Gelu", [], {}, "has this operator from opset 20 on"),
        ("Squeeze", [], {"axes": [0]}, "in opset 17 it takes axes as an input"),
        ("Concat", [[1, 3, 8, 7]], {"axis": 1}, "may differ only on axis 1"),
        ("Concat", [], {}, "it needs the attribute axis"),
        ("Cast", [], {"to": TensorProto.COMPLEX64}, "its element type is COMPLEX64"),
        ("Einsum", [], {"equation": "ij->i"}, "the term 'ij' needs a letter for each axis"),
        ("LayerNormalization", [[5]], {}, "do not broadcast together"),
        ("DepthToSpace", [], {"blocksize": 2}, "axis 1 must be a multiple of 4"),
        ("Pad", [], {"mode": "mirror"}, "it has: constant, reflect, edge, wrap"),
        ("Flatten", [], {"axis": 7}, "axis 7 does not exist"),
    ],
)
def test_a_broken_node_is_named_with_its_inputs(workspace, op, shapes, attributes, cause):
    net = Net({"x": [1, 3, 8, 8]})
    y = net.node(op, net.node("Relu", "x"), *(net.weight(*s) for s in shapes), **attributes)
    complaint = workspace.run("tasks", workspace.save(net.model(y)), status=2)
    assert f"model.onnx: {op} '{op}_1': " in complaint
    assert cause in complaint
    assert "'Relu_0_out' comes from Relu 'Relu_0', and is float32[1, 3, 8, 8]" in complaint


def test_types_and_sizes_past_the_limits(workspace):
    net = Net({"x": [1 << 20, 1 << 20]})
    model = net.model(net.node("Relu", "x"))
    assert "over the limit" in workspace.run("tasks", workspace.save(model), status=2)
    model.graph.input[0].type.tensor_type.shape.dim.pop()
    model.graph.input[0].type.tensor_type.elem_type = TensorProto.COMPLEX64
    assert "input 'x': its element type is COMPLEX64" in workspace.run(
        "tasks", workspace.save(model), status=2
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "a command is needed"),
        (["tunes"], "there is no command 'tunes'"),
        (["tune"], "MODEL is required"),
        (["tune", "model.onnx", "--fast"], "--fast"),
        (["tune", "model.onnx", "--budget", "soon"], "--budget: 'soon'"),
        (["tune", "model.onnx", "--budget=-3s"], "--budget: '-3s'"),
        (["tune", "model.onnx", "--trials", "0"], "--trials: '0'"),
        (["tune", "model.onnx", "--threads", "1024"], "cannot time code for"),
        (["tune", "model.onnx", "--target", "pentium"], "there is no target 'pentium'"),
        (["tune", "model.onnx", "--dim", "n=4"], "no input has such a dimension"),
        (["tune", "model.onnx", "--dim", "n"], "as in --dim batch=8 or --dim seq=1..512"),
        (["tune", "model.onnx", "--dim", "n=1.."], "a range with both its ends"),
        (["tune", "model.onnx", "--dim", "n=9..2"], "as in 2..9"),
        (["tune", "model.onnx", "--dim", "n=-1..2"], "a range with both its ends"),
        (["tune", "model.onnx", "--farm", "tcp://127.0.0.1:9"], "needs a key"),
        (["compile", "model.onnx"], "--output is required"),
        (["compile", "model.onnx", "-o", "model.onnx"], "would overwrite the model"),
        (["best", "model.onnx", "--farm", ""], "--farm: it is empty"),
        (["best", "model.onnx", "--state", "model.onnx"], "is not a folder"),
        (["bench", "model.onnx"], "not a shared library"),
    ],
)
def test_wrong_usage(workspace, cnn, arguments, cause):
    assert cause in workspace.run(*arguments, status=2)


def test_an_unreachable_farm_is_an_error_and_never_a_silent_default(workspace, cnn):
    complaint = workspace.run("compile", cnn, "-o", "m.so", "--farm", "ipc://none.sock", status=1)
    assert "cannot reach a farm at ipc://none.sock" in complaint
    assert not (workspace.folder / "m.so").exists()


def test_inputs_that_do_not_fit_the_model(workspace, cnn):
    workspace.run("compile", cnn, "-o", "m.so")

    def complaint(*flags):
        return workspace.run("run", "m.so", *flags, "--output", "out", status=2)

    file = workspace.folder / "x.npy"
    np.save(file, np.zeros([1, 8, 20], np.float32))
    wanted = "input 'image' must be float32[1, 8, 20, 20], but it is "
    assert wanted + "float32[1, 8, 20]" in complaint("--input", "image=x.npy")
    np.save(file, np.zeros([1, 8, 20, 20]))
    assert wanted + "float64[1, 8, 20, 20]" in complaint("--input", "image=x.npy")
    file.write_bytes(file.read_bytes()[:500])
    assert "x.npy: its shape [1, 8, 20, 20] needs 25600 bytes" in complaint(
        "--input", "image=x.npy"
    )
    assert "the model's inputs are: 'image'" in complaint("--input", "picture=x.npy")
    assert "add --input image=FILE.npy" in complaint()
    library = workspace.folder / "m.so"
    whole = library.read_bytes()
    for cut in (whole[:20000], whole[:20000].ljust(len(whole), b"\0")):
        library.write_bytes(cut)
        assert "the file is cut off" in complaint("--input", "image=x.npy")
    assert not (workspace.folder / "out").exists()


def test_a_failed_write_leaves_the_old_library_and_nothing_else(workspace):
    model = workspace.save(product(1, 1024, 1024))  # Only its weights are over the limit.
    library = workspace.folder / "out" / "m.so"
    library.parent.mkdir()
    library.write_text("the old library")

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2 << 20, 2 << 20))

    complaint = workspace.run("compile", model, "-o", library, status=1, preexec_fn=limit_files)
    assert f"cannot write {library}: File too large" in complaint
    assert library.read_text() == "the old library"
    assert list(library.parent.iterdir()) == [library]
    assert "No space left on device" in workspace.run("compile", model, "-o", "/dev/full", status=1)


def test_a_full_disk(workspace, cnn):
    if subprocess.run(["unshare", "--mount", "true"], check=False).returncode != 0:
        pytest.skip("a small disk needs the right to mount one")
    (workspace.folder / "disk").mkdir()

    def on_small_disk(size, *arguments):
        script = f'mount -t tmpfs -o size={size} none disk && "$@"; s=$?; ls -A disk >&2; exit $s'
        command = ("--mount", "sh", "-c", script, "sh", TUNEFARM, *arguments)
        return workspace.run(*command, program="unshare", status=1)

    complaint = on_small_disk("64k", "compile", cnn, "-o", "disk/m.so")
    assert complaint == "error: cannot write disk/m.so: No space left on device\n"
    assert f"no space: the disk of {workspace.folder}/disk/state" in on_small_disk(
        "8m", "tune", cnn, "--state", "disk/state"
    )
