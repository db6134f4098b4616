"""A root file system with glibc 2.28, GCC 7's C++ library, a shell and Python, and nothing else."""

import shutil
import subprocess
import sys

from scripts import conda
from scripts.wheel.manylinux import SYSTEM_LIBRARIES, old_libraries

USER = 4321  # It has no name there.


def make_root(root, wheel, python):
    """The wheel, and the wheel of NumPy that it needs, are in /wheels."""
    for folder in ("bin", "dev", "home", "lib64", "proc", "tmp", "wheels"):
        (root / folder).mkdir(parents=True)
    root.chmod(0o755)
    (root / "tmp").chmod(0o1777)
    for library in old_libraries([*SYSTEM_LIBRARIES, "libutil.so.1"]):  # Python needs that one.
        shutil.copy(library, root / "lib64")
    shutil.copy(shutil.which("busybox"), root / "bin/sh")

    newer_libraries = shutil.ignore_patterns("libstdc++*", "libgcc_s*")
    shutil.copytree(
        conda.environment(python), root / "python", symlinks=True, ignore=newer_libraries
    )
    download(root, wheel)


def download(root, requirement):
    """Puts its wheels into /wheels."""
    version = (root / "python/bin/python").resolve().name.removeprefix("python")
    command = [sys.executable, "-m", "pip", "download", "--quiet", "--dest", root / "wheels"]
    system = ["--platform=manylinux_2_28_x86_64", f"--python-version={version}"]
    subprocess.run([*command, *system, "--only-binary=:all:", requirement], check=True)


def run_in(root, home, script, user=USER):
    """Runs a script as `user`, with the folder `home` as /home. Returns what it printed."""
    enter = f"""
        chown -hR {user}:{user} {home}
        mount --bind {home} {root}/home
        mount --rbind /dev {root}/dev
        mount -t proc proc {root}/proc
        exec env -i HOME=/home PATH=/home/venv/bin \\
          {shutil.which("chroot")} --userspec={user}:{user} {root} /bin/sh -ec "cd; $0"
    """
    command = ["unshare", "--mount", "--pid", "--kill-child", "bash", "-ec", enter, script]
    done = subprocess.run(command, capture_output=True, text=True, check=False, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
