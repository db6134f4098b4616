"""Fetches what the wheel takes from conda-forge, whose programs are built for old systems."""

import json
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from scripts.wheel.tools import BUILD, run

CLIENT = "py-rattler==0.30.0"
# State folders are of version 15. This build of libxml2 does without ICU's 35 MB.
POSTGRESQL = ("postgresql ==15.18", "libxml2-16 ==2.15.4 hbdfff7e_1")
OLD_SYSTEM = (
    "--no-deps",
    "sysroot_linux-64 ==2.28 h4ee821c_9",
    "libstdcxx-ng ==7.5.0 h6de172a_20",
    "libgcc-ng ==7.5.0 h2828fa1_20",
)


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    folder: Path  # As it was unpacked. Installing rewrites paths, which ties it to one place.


def environment(name: str, request: tuple[str, ...]) -> Path:
    """The folder in which those packages are installed."""
    root = BUILD / "conda"
    prefix, stamp = root / "envs" / name, root / f"{name}.request"
    if not stamp.exists() or stamp.read_text() != " ".join(request):
        client = root / CLIENT
        if not client.exists():
            options = ("--quiet", "--no-deps", "--root-user-action=ignore", "--target", client)
            run(sys.executable, "-m", "pip", "install", *options, CLIENT)
        shutil.rmtree(prefix, ignore_errors=True)
        script = Path(__file__).with_name("conda_client.py")
        run("env", f"PYTHONPATH={client}", sys.executable, "-P", script, root, prefix, *request)
        stamp.write_text(" ".join(request))
    return prefix


def packages(name: str, request: tuple[str, ...]) -> dict[str, Package]:
    """Those of an environment, by their names."""
    files = sorted(environment(name, request).glob("conda-meta/*.json"))
    records = (json.loads(file.read_text()) for file in files)
    return {
        each["name"]: Package(each["name"], each["version"], Path(each["extracted_package_dir"]))
        for each in records
    }


def old_library(name: str) -> Path:
    """One of the C and C++ libraries, as the oldest manylinux_2_28 system has it."""
    prefix = environment("old-system", OLD_SYSTEM)
    of_glibc = prefix / "x86_64-conda-linux-gnu/sysroot/lib64" / name
    return of_glibc if of_glibc.exists() else prefix / "lib" / name
