"""Keeps the licence of everything that the wheel holds and that is not ours."""

import shutil
from pathlib import Path

from scripts.conda import Package, packages
from scripts.wheel.tools import BUILD, run

# What is compiled into our own files, from headers or static libraries.
DEBIAN_PARTS = [
    "cppzmq-dev",
    "libcli11-dev",
    "libdlpack-dev",
    "libeigen3-dev",
    "libgcc-12-dev",
    "libicu-dev",
    "liblld-19-dev",
    "libstdc++-12-dev",
    "llvm-19-dev",
    "nlohmann-json3-dev",
]
PYTHON_PARTS = ["nanobind", "onnx"]

HEADING = """\
This wheel holds parts of the packages below. Each one's licence is in the folder of its name, and
common-licenses has the texts that those of Debian refer to. A package's source is where its
distributor keeps that version. Shared libraries are separate files, which you may replace. They
differ from the distributor's only in their names, search paths and the symbols that they list.

"""


class Notices:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.lines: set[str] = set()

    def add_conda(self, package: Package, licensed_like: Package | None = None) -> None:
        licences = (licensed_like or package).folder / "info/licenses"
        shutil.copytree(licences, self.folder / package.name, dirs_exist_ok=True)
        self.lines.add(f"{package.name} {package.version}, from conda-forge")

    def add_debian_file(self, path: Path) -> None:
        """dpkg knows a file by the folder that it was packed in, which may be /lib or /usr/lib."""
        found = run("dpkg-query", "--search", f"*/{path.parent.name}/{path.resolve().name}")
        self._add_debian(found.partition(":")[0])

    def finish(self) -> None:
        for name in DEBIAN_PARTS:
            self._add_debian(name)
        for name in PYTHON_PARTS:
            [record] = BUILD.glob(f"venv/lib/python3*/site-packages/{name}-*.dist-info")
            shutil.copytree(record / "licenses", self.folder / name)
            self.lines.add(f"{record.stem.replace('-', ' ')}, from PyPI")
        for package in packages("onnxruntime").values():
            self.add_conda(package)
        shutil.copytree("/usr/share/common-licenses", self.folder / "common-licenses")
        (self.folder / "NOTICE").write_text(HEADING + "\n".join(sorted(self.lines)) + "\n")

    def _add_debian(self, name: str) -> None:
        (self.folder / name).mkdir(parents=True, exist_ok=True)
        shutil.copy(f"/usr/share/doc/{name}/copyright", self.folder / name)
        version = run("dpkg-query", "--show", "--showformat=${Version}", name)
        self.lines.add(f"{name} {version}, from Debian")
