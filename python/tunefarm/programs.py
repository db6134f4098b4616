"""Finds and runs tunefarm's programs."""

import functools
import json
import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from tunefarm.errors import Error, InputError

OWN = Path(__file__).resolve().parent / "programs"


@functools.cache
def missing_packages(program: Path) -> list[str]:
    """The system packages that a wheel's program needs to start, and those that `tune` needs."""
    trace = {**os.environ, "LD_TRACE_LOADED_OBJECTS": "1"}
    found = subprocess.run([program], env=trace, capture_output=True, text=True, check=False)
    if "not found" not in found.stdout + found.stderr:
        return []
    lines = (OWN / "share/tunefarm/packages.txt").read_text().splitlines()
    return [
        name for line in lines if line.startswith(("run:", "tune:")) for name in line.split()[1:]
    ]


def find_program(name: str = "tunefarm") -> Path:
    """From $TUNEFARM_BIN, or else this package's own, or else the one on PATH."""
    if folder := os.environ.get("TUNEFARM_BIN"):
        program = Path(folder) / name
        if not program.is_file():
            raise Error(f"TUNEFARM_BIN is {folder}, which has no {name}")
        return program
    if (program := OWN / "bin" / name).is_file():
        if packages := missing_packages(program):
            raise Error(
                "tunefarm needs system packages that this machine lacks. On Debian 12:\n"
                f"  sudo apt-get install {' '.join(packages)}"
            )
        return program
    if on_path := shutil.which(name):
        return Path(on_path)
    raise Error(f"there is no {name} on PATH; install it, or set TUNEFARM_BIN to its folder")


def run(
    arguments: Sequence[str], on_progress: Callable[[Any], None], on_note: Callable[[str], None]
) -> Any:
    """Returns the command's JSON. Ctrl-C lets the command store what it has, and then raises."""
    complaint: list[str] = []
    with (
        tempfile.TemporaryFile() as output,
        subprocess.Popen(
            [find_program(), arguments[0], "--json", *arguments[1:]],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.PIPE,
            env={**os.environ, "TUNEFARM_PROGRESS": "json"},
            encoding="utf-8",
            errors="replace",
            start_new_session=True,  # Or a terminal's Ctrl-C would reach it twice.
        ) as process,
    ):
        try:
            for line in process.stderr or ():
                if complaint or line.startswith("error: "):
                    complaint.append(line.removeprefix("error: "))
                elif line.startswith('{"'):
                    on_progress(json.loads(line))
                else:
                    on_note(line.rstrip())
            process.wait()
        except BaseException:
            stop(process)
            raise
        if process.returncode != 0:
            message = (
                "".join(complaint).rstrip() or f"tunefarm ended with status {process.returncode}"
            )
            raise (InputError if process.returncode == 2 else Error)(message)
        output.seek(0)
        return json.load(output)


def stop(process: "subprocess.Popen[str]") -> None:
    """A second Ctrl-C ends it at once. Its services never outlive it."""
    process.send_signal(signal.SIGINT)
    try:
        process.communicate(timeout=30)
    except subprocess.TimeoutExpired:
        pass
    finally:
        process.kill()
        process.wait()
