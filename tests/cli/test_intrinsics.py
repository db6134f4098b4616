"""Declared and built-in intrinsics, through the command and the farm."""

import re
import sys

import numpy as np
import pytest

from bench.harness import Peer, emulate
from bench.library import Library
from bench.models import Net
from tests.cli.lasting import LastingFarm
from tests.conftest import ROOT

RELU = (ROOT / "examples/fused_relu.task").read_text()
BODY = "out[i] = in[i] < 0 ? 0 : in[i];"


def example(workspace, name):
    return workspace.run("-m", f"examples.{name}", program=sys.executable, cwd=ROOT)


def relu_with(workspace, old, new):
    assert old in RELU
    (workspace.folder / "relu.task").write_text(RELU.replace(old, new))
    return "relu.task"


def test_the_fused_tensorize_example(workspace):
    out = example(workspace, "fused_tensorize")
    for how in ("by hand", "by search"):
        assert f"{how}: 256 calls of relu64, and the result is exact" in out
    assert re.search(r"x_scratch\[.*\] has a stride of 128 along relu_scratch.element.inner", out)


def test_the_integer_gemm_example(workspace):
    out = example(workspace, "integer_gemm")
    calls = 110 * 7 * 4 * 4 * 9  # Rows, tiles in each, of filters and of channels, and the window.
    assert f"by hand: {calls} calls of gemm16, and the result is exact" in out
    assert f"by search: {calls} calls of gemm16, and the result is exact" in out
    assert re.search(r"for i < 16 +reduce conv.ci.outer < 4", out)
    assert "these are known: gemm16, vnni_int8" in out


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (BODY, "out[i] = i == 63 ? in[i] : in[i] < 0 ? 0 : in[i];", "against its own description"),
        ("i < 64; ++i", "i < 64 + 100000000; ++i", "against its own description"),
        (BODY, "for (volatile int on = 1; on;) {}", "no result after 8.0 s"),
        (BODY, "out[i] = in[j];", "relu.task:27:19: error: use of undeclared identifier 'j'"),
        ("  long tunefarm", "#include <stdio.h>\nlong tunefarm", "'stdio.h' file not found"),
        ("  long tunefarm", '#include "{folder}/own.h"\nlong tunefarm', "own.h' file not found"),
        (BODY, '__asm__(".incbin \\"{folder}/own.h\\"");', "no directive but .byte"),
        (BODY, "float expf(float); out[i] = expf(in[i]);", "uses 'expf', and does not define it"),
    ],
)
def test_a_bad_declaration_is_refused_before_it_is_used(workspace, old, new, cause):
    (workspace.folder / "own.h").write_text("int own;\n")
    task = relu_with(workspace, old, new.replace("{folder}", str(workspace.folder)))
    assert cause in workspace.run("compile", task, "-o", "no.so", status=2)
    assert not (workspace.folder / "no.so").exists()


@pytest.mark.parametrize(
    ("demands", "body"),
    [
        ("", "d[i * 4 + j] = a[i * sa + j] + b[i * sb + j]"),
        ("", "d[i * sd + j] = a[i * sa + j] + b[i * sa + j]"),
        ("align 16", "d[i * sd + j] = a[i * 4 + j] + b[i * sb + j]"),
        ("", "d[i * sd + j] = (*(volatile Vector*)(a + i * sa))[j] + b[i * sb + j]"),
    ],
)
def test_a_routine_must_keep_to_its_strides_and_its_alignment(workspace, demands, body):
    def task(line):
        (workspace.folder / "add.task").write_text(f"""task 1
            input x: float32[8, 16]
            input u: float32[8, 32]
            y[i < 8, j < 16] = x[i, j] + u[i, j]
            output y
            require add
            intrinsic 1
            name add
            input a: float32[4, 4] strided {demands}
            input b: float32[4, 4] strided
            d[i < 4, j < 4] = a[i, j] + b[i, j]
            output d strided
            compute add(d, a, b, stride(d), stride(a), stride(b))
            source
              typedef float Vector __attribute__((vector_size(16)));
              void add(float* d, const float* a, const float* b, long sd, long sa, long sb) {{
                for (int i = 0; i < 4; ++i) for (int j = 0; j < 4; ++j) {line};
              }}
            end""")
        return "add.task"

    assert "against its own description" in workspace.run(
        "compile", task(body), "-o", "m.so", status=2
    )
    workspace.run("compile", task("d[i * sd + j] = a[i * sa + j] + b[i * sb + j]"), "-o", "m.so")


def test_a_schedule_that_fails_with_a_routine_is_never_compiled(workspace):
    (workspace.folder / "divide.task").write_text("""task 1
        input x: int32[20]
        y[i < 20] = 60 / x[i]
        output y
        require divide
        intrinsic 1
        name divide
        input a: int32[8]
        b[i < 8] = 60 / a[i]
        output b
        compute divide(b, a)
        source
          void divide(int* b, const int* a) {
            for (int i = 0; i < 8; ++i) b[i] = 60 / a[i] - (a[i] < 0 && 60 % a[i]);
          }
        end""")
    complaint = workspace.run("tune", "divide.task", "--trials", 2, "-o", "no.so", status=2)
    assert "fail on the zeros that fill a short tile up" in complaint
    assert not (workspace.folder / "no.so").exists()


def test_a_hand_schedule_must_call_the_required_intrinsic(workspace):
    task = relu_with(workspace, "tensorize element.inner with relu64", "")
    complaint = workspace.run("tune", task, "--require-intrinsic", "relu64", status=2)
    assert "relu64 is required, but this schedule never calls it" in complaint


def test_c_needs_a_key_that_allows_it_and_enters_only_the_libraries_of_who_asks(workspace):
    def has_routine(*flags):
        result = workspace.json("compile", "plain.task", "-o", "m.so", *flags)
        return result["tasks"][0], b"tunefarm_relu64_calls" in (
            workspace.folder / "m.so"
        ).read_bytes()

    (workspace.folder / "plain.task").write_text(RELU[: RELU.index("schedule 1")])
    (workspace.folder / "relu.intrinsic").write_text(RELU[RELU.index("intrinsic 1") :])
    farm = LastingFarm(workspace)
    declared = ("--intrinsic", "relu.intrinsic", "--require-intrinsic", "relu64")
    assert "author" in farm.run("tune", "plain.task", *declared, "--trials", 3, status=2)
    farm.run("keygen", "ada", "--role", "author", key="admin")
    assert farm.json("tune", "plain.task", *declared, "--trials", 3, key="ada")["failures"] == 0

    for flags, expected in (
        (declared, ("tuned", True)),
        (declared[:2], ("default", False)),
        ((), ("default", False)),
    ):
        task, found = has_routine(*farm.access(), *flags)
        assert (task["source"], found) == expected

    farm.run("export", "-o", "winners.txt")
    task, found = has_routine("--schedules", "winners.txt", "--allow-nearest")
    assert not found
    offer = task["note"].partition("the file has a winner for ")[2].split()
    task, found = has_routine("--schedules", "winners.txt", *offer)
    assert (task["source"], found) == ("tuned", True)

    changed = (workspace.folder / "relu.intrinsic").read_text().replace("< 0 ?", "<= 0 ?")
    (workspace.folder / "relu.intrinsic").write_text(changed)
    assert has_routine("--schedules", "winners.txt", *declared)[0]["source"] == "default"


def test_a_float16_product_assembles_to_tensor_core_instructions_and_is_right(workspace):
    random = np.random.default_rng(0)
    b = random.integers(-8, 8, (192, 100)).astype(np.float16)
    np.save(workspace.folder / "b.npy", b)
    flags = (
        "--target",
        "cuda:sm_80",
        "--require-intrinsic",
        "mma_float16",
        "--constant",
        "b=b.npy",
    )
    workspace.run(
        "compile", ROOT / "examples/half_product.task", "-o", "m.so", "--emit", "out", *flags
    )
    [ptx] = (workspace.folder / "out").glob("*.ptx")
    workspace.run("-arch=sm_80", ptx, "-o", "m.cubin", program="ptxas")
    machine_code = workspace.run("-c", "m.cubin", program="nvdisasm")
    assert "HMMA.16816.F32" in machine_code
    assert "LDSM" in machine_code
    for rows in (1, 50):
        a = random.integers(-8, 8, (rows, 192)).astype(np.float16)
        [relu] = emulate(workspace.folder / "m.so", {"a": a})
        np.testing.assert_array_equal(relu, np.maximum(a.astype("f") @ b.astype("f"), 0))


@pytest.mark.parametrize("operator", ["ConvInteger", "MatMulInteger"])
def test_the_search_maps_an_integer_model_onto_the_processors_own_instructions(workspace, operator):
    random = np.random.default_rng(0)
    shapes = (
        ([1, 32, 14, 14], [48, 32, 3, 3]) if operator == "ConvInteger" else ([60, 256], [256, 96])
    )
    kind = np.uint8 if operator == "ConvInteger" else np.int8
    net = Net({})
    x = net.input("x", shapes[0], np.uint8)
    w = net.constant(random.integers(0, 64, shapes[1]), kind)
    model = workspace.save(net.model(net.node(operator, x, w, net.constant(7, np.uint8))))
    job = workspace.json("tune", model, "--trials", 24, "--threads", 1, "-o", "m.so")
    assert job["failures"] == 0
    if job["target"] != "x86-64-v2":
        assert "tensorize" in workspace.run("best", model, "--threads", 1, "--json")
    feeds = {"x": random.integers(0, 256, shapes[0], np.uint8)}
    [expected] = Peer(model).session.run(None, feeds)
    np.testing.assert_array_equal(
        Library(workspace.folder / "m.so").run([feeds["x"]])[0], expected, strict=True
    )
