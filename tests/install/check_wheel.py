"""The wheel in build/packages, on the oldest system that it is for. It needs root, to chroot."""

import json
import re
import shutil
import subprocess
import urllib.request
import zipfile

import numpy as np
import onnxruntime
import pytest

from bench.cluster import free_port
from bench.harness import BUILD, Peer, error_of
from scripts.wheel.elf import is_binary
from scripts.wheel.manylinux import is_too_new
from tests.conftest import ROOT
from tests.install.old_system import USER, download, make_root, run_in
from tests.install.user_scripts import PROVIDE, TUNE

MINILM = "https://huggingface.co/Xenova/all-MiniLM-L6-v2/resolve/main/onnx/model.onnx"
INSTALL = """
/python/bin/python -m venv venv
pip install --quiet --no-index --find-links /wheels tunefarm
"""


@pytest.fixture(scope="module")
def wheel():
    return max((BUILD / "packages").glob("*.whl"), key=lambda path: path.stat().st_mtime)


@pytest.fixture(scope="module")
def root(wheel, tmp_path_factory):
    folder = tmp_path_factory.mktemp("root")
    make_root(folder, wheel, "python-3.11")
    yield folder
    shutil.rmtree(folder)


def test_it_is_under_100_mb_and_asks_for_nothing_newer_than_its_tag(wheel, workspace):
    assert wheel.name.endswith("-manylinux_2_28_x86_64.whl")
    assert wheel.stat().st_size < 100e6
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(workspace.folder)
    assert (workspace.folder / "tunefarm/programs/include/tunefarm/model.h").exists()
    binaries = list(filter(is_binary, workspace.folder.rglob("*")))
    listing = subprocess.check_output(["objdump", "--private-headers", *binaries], text=True)
    versions = set(re.findall(r"0x\w{8} 0x\w\w \d+ (\S+)", listing))
    assert "GLIBC_2.2.5" in versions
    assert not set(filter(is_too_new, versions))


def test_it_has_the_licences_of_what_it_holds(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = [name for name in archive.namelist() if ".dist-info/licenses/" in name]
        [notice] = (name for name in names if name.endswith("licenses/NOTICE"))
        listed = set(re.findall(r"(?m)^(\S+) \S+, from ", archive.read(notice).decode()))
    assert {"postgresql", "llvm-19-dev", "libzmq5", "openssl", "onnxruntime-cpp"} <= listed
    assert listed <= {name.split("/")[2] for name in names}


def test_a_user_tunes_and_runs_minilm(root, workspace):
    model = workspace.folder / "minilm.onnx"
    urllib.request.urlretrieve(MINILM, model)
    tokens = np.random.default_rng(0).integers(1000, 20000, [1, 37])
    feeds = {"input_ids": tokens, "attention_mask": tokens**0, "token_type_ids": tokens * 0}
    for name, value in feeds.items():
        np.save(workspace.folder / name, value)
    (workspace.folder / "script.py").write_text(f"""
import os, numpy, tunefarm
assert os.getuid() == {USER} and os.confstr("CS_GNU_LIBC_VERSION") == "glibc 2.28"
feeds = {{name: numpy.load(name + ".npy") for name in {list(feeds)}}}
numpy.save("python.npy", tunefarm.compile("minilm.onnx").run(None, feeds)[0])
""")
    script = f"""
        tunefarm tune minilm.onnx -o minilm.so --json
        tunefarm run minilm.so --output . {" ".join(f"--input {x}={x}.npy" for x in feeds)} >&2
        python script.py
    """
    tuned = json.loads(run_in(root, workspace.folder, INSTALL + script))
    print({name: tuned[name] for name in ("trials", "failures", "seconds", "gain")})
    assert tuned["trials"] > 50
    assert tuned["failures"] == 0
    expected = onnxruntime.InferenceSession(model).run(None, feeds)
    for name in ("0.npy", "python.npy"):
        assert error_of([np.load(workspace.folder / name)], expected) < 1e-4

    state = workspace.folder / ".local/state/tunefarm"  # Debian's PostgreSQL opens it too.
    assert workspace.json("jobs", "--state", state)["jobs"][0]["name"] == "minilm.onnx"


@pytest.mark.parametrize("python", ["python-3.12", "python-3.14"])
def test_later_pythons_tune_with_it_too(python, wheel, workspace, cnn, tmp_path_factory):
    root = tmp_path_factory.mktemp(python)
    make_root(root, wheel, python)
    peer = Peer(cnn)
    np.save(workspace.folder / "image.npy", peer.inputs[0])
    (workspace.folder / "script.py").write_text(TUNE)
    run_in(root, workspace.folder, INSTALL + "python script.py")
    assert error_of([np.load(workspace.folder / "0.npy")], peer.run()) < 1e-5
    shutil.rmtree(root)


def test_a_released_state_folder_opens_and_is_backed_up_and_served(root, workspace):
    workspace.run("-xf", ROOT / "tests/release/state.tar.xz", program="tar")
    (workspace.folder / "script.py").write_text(f"""
import re, subprocess, urllib.request
command = "tunefarm up --listen tcp://127.0.0.1:{free_port()} --http 127.0.0.1:{free_port()}"
farm = subprocess.Popen(command.split(), stdout=subprocess.PIPE, text=True)
link = re.search("dashboard at (http[^ ,]+)", farm.stdout.readline().strip())[1]
page = urllib.request.build_opener(urllib.request.HTTPCookieProcessor()).open(link).read()
farm.terminate()
assert farm.wait() == 0
assert b"<html" in page
""")
    script = """
        tunefarm backup --state state -o farm.backup >&2
        tunefarm restore farm.backup >&2
        python script.py
        tunefarm jobs --json
    """
    [job] = json.loads(run_in(root, workspace.folder, INSTALL + script))["jobs"]
    assert (job["name"], job["trials"]) == ("cnn.onnx", 200)


def test_a_library_from_a_newer_system_runs_and_the_gpu_emulator_does(root, workspace, cnn):
    peer = Peer(cnn)
    np.save(workspace.folder / "image.npy", peer.inputs[0])
    workspace.run("compile", cnn, "-o", "cpu.so", "--threads", 2)
    script = """
        tunefarm run cpu.so --input image=image.npy --output cpu
        tunefarm compile model.onnx --target cuda:sm_80 -o gpu.so
        tunefarm run gpu.so --emulate --input image=image.npy --output gpu
    """
    run_in(root, workspace.folder, INSTALL + script)
    for name in ("cpu", "gpu"):
        assert error_of([np.load(workspace.folder / name / "0.npy")], peer.run()) < 1e-5


def test_it_carries_the_provider_the_back_end_and_the_aarch64_runtime(root, workspace, cnn):
    peer = Peer(cnn)
    np.save(workspace.folder / "image.npy", peer.inputs[0])
    download(root, f"onnxruntime=={onnxruntime.__version__}")
    (workspace.folder / "script.py").write_text(PROVIDE)
    script = """
        pip install --quiet --no-index --find-links /wheels onnxruntime
        python script.py
        tunefarm compile model.onnx --target aarch64 -o arm.so
    """
    run_in(root, workspace.folder, INSTALL + script)
    assert error_of([np.load(workspace.folder / "0.npy")], peer.run()) < 1e-5
    assert "AArch64" in workspace.run("--file-header", "arm.so", program="readelf")
