"""Builds the wheel. Those that pip builds need Debian 12's packages, and this one needs none.

python -m scripts.wheel.pack FOLDER
"""

import argparse
import base64
import csv
import hashlib
import re
import tempfile
import zipfile
from pathlib import Path

from scripts import conda
from scripts.wheel import llvm
from scripts.wheel.backport import backport
from scripts.wheel.elf import is_binary
from scripts.wheel.libraries import bundle_libraries
from scripts.wheel.manylinux import PLATFORM
from scripts.wheel.notices import Notices
from scripts.wheel.postgresql import copy_server
from scripts.wheel.tools import BUILD, run

DEBIAN_LIBRARIES = Path("/usr/lib/x86_64-linux-gnu")
TAG = f"cp311-abi3-{PLATFORM}"


def add_own_files(tree: Path, scratch: Path) -> None:
    """nanobind has a stable ABI only from Python 3.12 on, so 3.11 gets modules of its own."""
    for python, api in (("python-3.11", ""), ("python-3.12", "cp312")):
        pip = (conda.environment(python) / "bin/python", "-m", "pip", "--quiet")
        options = ("--no-deps", "--wheel-dir", scratch / python, f"-Cwheel.py-api={api}")
        run(*pip, "wheel", *options, BUILD.parent)
        [wheel] = (scratch / python).iterdir()
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(tree)


def add_dependencies(tree: Path, notices: Notices, scratch: Path) -> None:
    ours = sorted(filter(is_binary, tree.rglob("*")))
    packages = conda.packages("postgresql")

    def find(name: str) -> Path:
        if name == llvm.NAME:
            return llvm.link_llvm(ours, scratch)
        for package in packages.values():
            if (path := package.folder / "lib" / name).exists():
                notices.add_conda(package)
                return path
        notices.add_debian_file(DEBIAN_LIBRARIES / name)
        return DEBIAN_LIBRARIES / name

    libraries = tree / "tunefarm/programs/lib"
    backport(bundle_libraries(ours, libraries, find), libraries)

    # It has its own libraries, so that a copy of its folder runs.
    server = libraries / "postgresql/15"
    parts = [packages[name].folder for name in ("postgresql", "libpq")]
    bundle_libraries(copy_server(parts, server), server / "lib", find)
    notices.add_conda(packages["postgresql"], licensed_like=packages["libpq"])


def write_wheel(tree: Path, metadata: Path, wheel: Path) -> None:
    tags, record = metadata / "WHEEL", metadata / "RECORD"
    tags.write_text(re.sub(r"(?m)^Tag: .*$", f"Tag: {TAG}", tags.read_text()))
    files = [path for path in tree.rglob("*") if path.is_file() and path != record]
    files.sort(key=lambda path: (path.is_relative_to(metadata), path))
    with record.open("w", newline="") as text:
        rows = csv.writer(text, lineterminator="\n")
        for path in files:
            digest = base64.urlsafe_b64encode(hashlib.sha256(path.read_bytes()).digest())
            name = path.relative_to(tree)
            rows.writerow([name, f"sha256={digest.decode().rstrip('=')}", path.stat().st_size])
        rows.writerow([record.relative_to(tree), "", ""])
    wheel.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(wheel, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for path in [*files, record]:
            path.chmod(0o755 if is_binary(path) else 0o644)
            archive.write(path, path.relative_to(tree))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    with tempfile.TemporaryDirectory() as scratch:
        tree = Path(scratch) / "tree"
        add_own_files(tree, Path(scratch))
        [metadata] = tree.glob("*.dist-info")
        packed = folder / f"{metadata.stem}-{TAG}.whl"
        notices = Notices(metadata / "licenses")
        add_dependencies(tree, notices, Path(scratch))
        notices.finish()
        write_wheel(tree, metadata, packed)
    print(f"{packed}: {packed.stat().st_size / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
