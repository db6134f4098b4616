"""What every manylinux_2_28 system has."""

from collections.abc import Iterable
from pathlib import Path

from scripts import conda

PLATFORM = "manylinux_2_28_x86_64"

SYSTEM_LIBRARIES = {
    "ld-linux-x86-64.so.2",
    "libc.so.6",
    "libdl.so.2",
    "libgcc_s.so.1",
    "libm.so.6",
    "libpthread.so.0",
    "libresolv.so.2",
    "librt.so.1",
    "libstdc++.so.6",
}

NEWEST_VERSIONS = {"GLIBC": (2, 28), "GLIBCXX": (3, 4, 24), "CXXABI": (1, 3, 11), "GCC": (7, 0, 0)}


def is_too_new(version: str) -> bool:
    """Whether they lack a version of the C or C++ library, such as GLIBC_2.34."""
    family, _, number = version.partition("_")
    if family not in NEWEST_VERSIONS:
        return False
    if not number[:1].isdigit():
        return version != "CXXABI_TM_1"
    return tuple(map(int, number.split("."))) > NEWEST_VERSIONS[family]


def old_libraries(names: Iterable[str]) -> list[Path]:
    """Of the C and C++ libraries, as the oldest such system has them."""
    prefix = conda.environment("old-system")
    glibc = prefix / "x86_64-conda-linux-gnu/sysroot/lib64"
    return [(glibc if (glibc / name).exists() else prefix / "lib") / name for name in sorted(names)]
