"""Installs tunefarm in each way, and tunes with it where there is no checkout.

It needs root, and the packages in build/packages. The system is changed only in an overlay.
"""

import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from bench.harness import BUILD, Peer, error_of
from tests.conftest import ROOT
from tests.install.user_scripts import PROVIDE, TUNE

PACKAGES = BUILD / "packages"
REMOVE_LLVM = "rm /usr/lib/x86_64-linux-gnu/libLLVM*19*"


@pytest.fixture
def peer(workspace, cnn):
    peer = Peer(cnn)
    np.save(workspace.folder / "image.npy", peer.inputs[0])
    (workspace.folder / "script.py").write_text(TUNE)
    return peer


def shell(workspace, script, *, set_up=""):
    """Runs a script in namespaces where the checkout is empty, and changes to the system vanish."""
    layers = workspace.folder / "layers"
    layers.mkdir(exist_ok=True)
    prologue = f"""
        mount -t tmpfs tmpfs {layers}
        for folder in usr etc var/lib/dpkg; do
          mkdir -p {layers}/$folder/upper {layers}/$folder/work
          mount -t overlay overlay /$folder \\
            -o lowerdir=/$folder,upperdir={layers}/$folder/upper,workdir={layers}/$folder/work
        done
        {set_up}
        mount -t tmpfs tmpfs {shlex.quote(str(ROOT))}
    """
    environment = {"PATH": "/usr/sbin:/usr/bin", "XDG_STATE_HOME": workspace.state.parent}
    command = ["unshare", "--mount", "bash", "-ec", prologue + script]
    done = subprocess.run(
        command, cwd=workspace.folder, env=environment, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def pip_install(workspace, *requirements):
    subprocess.run([sys.executable, "-m", "venv", workspace.folder / "venv"], check=True)
    subprocess.run(
        [workspace.folder / "venv/bin/pip", "install", "--quiet", *requirements], check=True
    )


def test_the_debian_packages(workspace, peer):
    shutil.copytree(ROOT / "examples/lookup", workspace.folder / "lookup")
    out = shell(
        workspace,
        """
        tunefarm doctor
        tunefarm tune model.onnx --trials 12 --threads 1 --target x86-64-v2 -o m.so
        tunefarm run m.so --input image=image.npy --output .

        cmake -S lookup -B lookup/build -G Ninja -DCMAKE_CXX_COMPILER=clang++-19
        cmake --build lookup/build
        keys=$(tunefarm tasks model.onnx --json | grep -oE '[0-9a-f]{32}')
        coproc FARM { exec tunefarm up --listen tcp://127.0.0.1:17470 --http 127.0.0.1:17471; }
        trap 'kill $FARM_PID; wait' EXIT
        read -u ${FARM[0]}
        key=$XDG_STATE_HOME/tunefarm/keys/read-only.key
        lookup/build/lookup tcp://127.0.0.1:17470 $key 'x86-64-v2 threads=1' $keys
        """,
        set_up=f"dpkg --install {PACKAGES}/*.deb",
    )
    assert error_of([np.load(workspace.folder / "0.npy")], peer.run()) < 1e-5
    assert out.count(": tuned\n") == out.count("schedule 1\n") == 4


def test_a_measure_host_needs_neither_llvm_nor_postgresql():
    [package] = PACKAGES.glob("tunefarm-measure_*.deb")
    needs = subprocess.check_output(
        ["dpkg-deb", "--field", package, "Depends", "Recommends"], text=True
    )
    assert "libzmq" in needs
    assert not any(word in needs for word in ("llvm", "clang", "libpq", "postgres", "tunefarm"))


def test_the_wheel_uses_neither_llvm_nor_postgresql_of_the_system(workspace, peer):
    """The folder that it is in is closed to the user who runs root's server."""
    pip_install(workspace, *PACKAGES.glob("*.whl"))
    copies = set(Path("/tmp").glob("tunefarm-server-*"))
    newer = "/usr/lib/postgresql/17/bin/initdb"
    set_up = f"{REMOVE_LLVM}; rm -r /usr/lib/postgresql; install -D /usr/bin/false {newer}"
    shell(workspace, "venv/bin/tunefarm doctor && venv/bin/python script.py", set_up=set_up)
    assert error_of([np.load(workspace.folder / "0.npy")], peer.run()) < 1e-5
    assert set(Path("/tmp").glob("tunefarm-server-*")) <= copies


def test_a_git_url(workspace, peer):
    """It installs what is committed."""
    pip_install(workspace, f"git+{ROOT.as_uri()}", f"onnxruntime=={onnxruntime.__version__}")
    for script in (PROVIDE, TUNE):
        (workspace.folder / "script.py").write_text(script)
        shell(workspace, "rm -f 0.npy; venv/bin/python script.py")
        assert error_of([np.load(workspace.folder / "0.npy")], peer.run()) < 1e-5

    complaint = shell(workspace, "! venv/bin/python script.py 2>&1", set_up=REMOVE_LLVM)
    assert "sudo apt-get install lib" in complaint
