"""Packs the programs, every library that they load, PostgreSQL and check-gpu into one archive.

Usage: ./dev bundle
"""

import hashlib
import lzma
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from bench.harness import BUILD
from scripts.bundle.workloads import write_workloads

NAME = "tunefarm-bundle"
LIMIT_MIB = 59
TAR_END = 1024  # Bytes, all zero.
FILTERS = [{"id": lzma.FILTER_X86}, {"id": lzma.FILTER_LZMA2, "preset": 9}]
TESTS = ["compiler_tests", "cuda_sweep"]

# The CUDA driver and its libraries load these, and must get those of the C library beside them.
FOR_THE_DRIVER = ["libdl.so.2", "libpthread.so.0", "librt.so.1", "libutil.so.1"]


def output_of(*command: object) -> str:
    words = [str(word) for word in command]
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout


def put(source: Path, folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copy(source, folder))


def libraries_of(files: Iterable[Path]) -> set[Path]:
    found = {Path(path) for path in re.findall(r"(/\S+) \(0x", output_of("ldd", *files))}
    libc = next(path for path in found if path.name == "libc.so.6")
    return {path for path in found if path.name != "libcuda.so.1"} | {
        libc.with_name(name) for name in FOR_THE_DRIVER
    }


def add_notices(files: Iterable[Path], folder: Path) -> None:
    """The copyright file of each Debian package that one of `files` comes from."""
    patterns = [f"*/{file.resolve().parent.name}/{file.resolve().name}" for file in files]
    for package in set(re.findall(r"^([^: ]+):", output_of("dpkg", "-S", *patterns), re.M)):
        put(Path("/usr/share/doc", package, "copyright"), folder / package)


def add_python_tests(project: Path) -> None:
    """As in a checkout, with the bundle's programs for its build."""
    unwanted = shutil.ignore_patterns("__pycache__", "*.cc", "*.h", "release", "*.jsonl")
    for folder in ("bench", "examples", "tests"):
        shutil.copytree(BUILD.parent / folder, project / folder, ignore=unwanted)
    for file in ("pyproject.toml", "docs/tutorial.md"):
        put(BUILD.parent / file, (project / file).parent)
    (project / "build").mkdir()
    for folder in ("bin", "tests"):
        (project / "build" / folder).symlink_to("../../usr/bin")


def stage(root: Path) -> None:
    """Fills a new folder with all that the archive holds."""
    usr = root / "usr"
    server = max(Path("/usr/lib/postgresql").iterdir(), key=lambda path: int(path.name))
    ours = [*(BUILD / "bin").glob("*tunefarm*"), *(BUILD / "tests" / name for name in TESTS)]
    theirs = [server / "bin/initdb", server / "bin/postgres"]
    modules = [server / "lib/plpgsql.so", server / "lib/dict_snowball.so"]
    patchelf = Path("/usr/bin/patchelf")
    libraries = libraries_of([*ours, *theirs, *modules, patchelf])

    for library in libraries:
        put(library, usr / "lib")
    for module in modules:
        put(module, root / module.parent.relative_to("/"))
    for program in [*ours, *theirs]:
        copy = put(
            program, usr / "bin" if program in ours else root / program.parent.relative_to("/")
        )
        output_of("strip", copy)
        # Unlike a RUNPATH, an RPATH also serves the libraries that these load.
        way = "../lib" if program in ours else "../../.."
        output_of(patchelf, "--force-rpath", "--set-rpath", f"$ORIGIN/{way}", copy)
    put(patchelf, usr / "libexec")
    share = Path("usr/share/postgresql", server.name)
    shutil.copytree("/" / share, root / share, ignore=shutil.ignore_patterns("man", "contrib"))
    add_notices([*libraries, *theirs, patchelf], usr / "share/doc")

    put(BUILD / "include/tunefarm/model.h", usr / "include/tunefarm")
    for script in ("check-gpu", "set-up"):
        put(Path(__file__).with_name(script), root)
    write_workloads(root)
    add_python_tests(root / "project")


def compressed(folder: Path, members: Sequence[str]) -> bytes:
    """A tar archive without its end, so that another can follow. The result is cached."""
    plain = ["--sort=name", "--mtime=2000-01-01", "--owner=0", "--group=0", "--blocking-factor=1"]
    tar = subprocess.check_output(["tar", *plain, "-c", "-C", folder, *members])[:-TAR_END]
    cached = BUILD / "cache/bundle" / hashlib.sha256(tar).hexdigest()
    if not cached.exists():
        print(f"compressing {len(tar) >> 20} MiB", file=sys.stderr)
        cached.parent.mkdir(parents=True, exist_ok=True)
        cached.write_bytes(lzma.compress(tar, filters=FILTERS))
    return cached.read_bytes()


def main() -> int:
    archive = BUILD / f"{NAME}.tar.xz"
    if b"cublasCreate" not in (BUILD / "bin/tunefarm-gpu-bench").read_bytes():
        print(
            "warning: the Toolkit lacks cublas_v2.h or cudnn.h, so no peer is timed",
            file=sys.stderr,
        )
    with tempfile.TemporaryDirectory() as folder:
        stage(Path(folder) / NAME)
        # The system's libraries take minutes to compress, and seldom change.
        theirs = compressed(Path(folder), [f"{NAME}/usr/lib"])
        ours = compressed(Path(folder), [f"--exclude={NAME}/usr/lib", NAME])
    archive.write_bytes(theirs + ours + lzma.compress(bytes(TAR_END)))
    mebibytes = archive.stat().st_size / 2**20
    print(f"wrote {archive}: {mebibytes:.1f} MiB")
    print(f"on the GPU machine: tar -xf {archive.name} && {NAME}/check-gpu")
    if mebibytes >= LIMIT_MIB:
        print(f"error: that is over the limit of {LIMIT_MIB} MiB", file=sys.stderr)
    return int(mebibytes >= LIMIT_MIB)


if __name__ == "__main__":
    sys.exit(main())
