"""Installs what tunefarm takes from conda-forge into build/conda/NAME.

python scripts/conda.py NAME
"""

import argparse
import asyncio
import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1] / "build/conda"


@dataclass(frozen=True)
class Request:
    packages: tuple[str, ...]
    with_dependencies: bool = True


REQUESTS = {
    # For its headers, which its wheels lack.
    "onnxruntime": Request(
        (
            "onnxruntime-cpp ==1.24.2 hc421db2_0_cpu"
            "[sha256=b7bfb985994f2fd5efec3e513e07f4ee54b5b452db93f9e3c377fbffc4a1561c]",
        ),
        with_dependencies=False,
    ),
    # State folders are of version 15. This build of libxml2 does without ICU's 35 MB.
    "postgresql": Request(("postgresql ==15.18", "libxml2-16 ==2.15.4 hbdfff7e_1")),
    # The C and C++ libraries of the oldest manylinux_2_28 system.
    "old-system": Request(
        (
            "sysroot_linux-64 ==2.28 h4ee821c_9",
            "libstdcxx-ng ==7.5.0 h6de172a_20",
            "libgcc-ng ==7.5.0 h2828fa1_20",
        ),
        with_dependencies=False,
    ),
    # The wheel is built with the first two, and tested with all.
    **{f"python-3.{minor}": Request((f"python 3.{minor}.*", "pip")) for minor in (11, 12, 14)},
}


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    folder: Path  # As it was unpacked. Installing rewrites paths, which ties it to one place.


def environment(name: str) -> Path:
    """The client's threads can crash an interpreter that is shutting down, so it gets its own."""
    subprocess.run([sys.executable, __file__, name], check=True)
    return ROOT / name


def packages(name: str) -> dict[str, Package]:
    """Those of an environment, by their names."""
    files = sorted(environment(name).glob("conda-meta/*.json"))
    records = (json.loads(file.read_text()) for file in files)
    return {
        each["name"]: Package(each["name"], each["version"], Path(each["extracted_package_dir"]))
        for each in records
    }


async def install(request: Request, prefix: Path) -> None:
    import rattler

    gateway = rattler.Gateway(cache_dir=ROOT / "index")
    channels, wanted = ["conda-forge"], list(request.packages)
    if request.with_dependencies:
        system = [
            rattler.GenericVirtualPackage(
                rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
            )
            for name, version in {"__glibc": "2.28", "__linux": "4.18", "__unix": "0"}.items()
        ]
        records = await rattler.solve(
            channels, wanted, gateway, platforms=["linux-64", "noarch"], virtual_packages=system
        )
    else:
        found = await gateway.query(channels, ["linux-64", "noarch"], wanted, recursive=False)
        records = list({each.name.normalized: each for some in found for each in some}.values())
        if len(records) != len(wanted):
            raise SystemExit(f"error: conda-forge lacks one of: {', '.join(wanted)}")
    await rattler.install(records, prefix, cache_dir=ROOT / "packages", show_progress=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=REQUESTS)
    name = parser.parse_args().name
    request, prefix = REQUESTS[name], ROOT / name
    stamp = prefix / "request"
    if not stamp.exists() or stamp.read_text() != str(request):
        print(f"installing {name} from conda-forge", file=sys.stderr)
        shutil.rmtree(prefix, ignore_errors=True)
        asyncio.run(install(request, prefix))
        stamp.write_text(str(request))
    os._exit(0)


if __name__ == "__main__":
    main()
