"""Makes binaries that were linked on Debian 12 load on a system with glibc 2.28.

Most of the symbols that they ask for in a newer version are there under an older one, or in another
of glibc's libraries, so they lose their version. The rest go into one small library: the C ones
from backports.c, and the C++ ones from GCC's static library.
"""

from pathlib import Path

from scripts.wheel.elf import Elf
from scripts.wheel.manylinux import SYSTEM_LIBRARIES, is_too_new, old_libraries
from scripts.wheel.tools import link_library, run

NAME = "libtunefarm-backports.so"
START = "__libc_start_main"  # The old one would run no constructors of a newer program.


def backport(binaries: list[Path], folder: Path) -> None:
    """They must already search `folder`, where the new library goes."""
    system = old_libraries(SYSTEM_LIBRARIES)
    old = [each for path in system for each in Elf(path).symbols() if each.is_defined]
    present = {symbol.name for symbol in old}
    outdated = {symbol.name for symbol in old if symbol.is_outdated}  # A name alone finds these.
    lacking = {START}
    for binary in binaries:
        elf = Elf(binary)
        too_new = {symbol.name for symbol in elf.symbols() if is_too_new(symbol.version)}
        if wrong := sorted(too_new & outdated):
            raise SystemExit(f"error: {binary.name} would get outdated forms of {wrong}")
        if too_new:
            lacking |= too_new - present
            elf.forget_versions(is_too_new)
            run("patchelf", "--add-needed", NAME, binary)
    source = Path(__file__).with_name("backports.c")
    options = (
        "-O2",
        "-fPIC",
        "-Wall",
        "-Werror",
        "-Wno-deprecated-declarations",
        "-s",
        "-nodefaultlibs",
    )
    # The archive comes last, so it gives only what the old libraries lack.
    archive = run("clang-19", "-print-file-name=libstdc++.a")
    link_library(folder / NAME, lacking, *options, source, *system, archive, "-lgcc")
