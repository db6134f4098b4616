"""Runs clang-tidy on every source of a build, skipping those that have passed as they are.

A source counts as unchanged if its flags, the checks, and the contents of it and of every header
that it includes are. Passes are remembered in the user's cache folder, so they outlast a checkout.
"""

import functools
import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "tunefarm-tidy"
TIDY = "clang-tidy-19"


def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


@functools.cache
def digest(path: str) -> bytes:
    return hashlib.sha256(Path(path).read_bytes().replace(bytes(ROOT), b"")).digest()


@functools.cache
def settings() -> bytes:
    return output_of(TIDY, "--version").splitlines()[0].encode() + digest(str(ROOT / ".clang-tidy"))


@dataclass(frozen=True)
class Source:
    path: str
    command: tuple[str, ...]  # The compiler and its flags.

    @classmethod
    def of(cls, entry: dict[str, str]) -> "Source":
        words = shlex.split(entry["command"])
        return cls(entry["file"], tuple(words[: words.index("-o")]))

    @functools.cached_property
    def stamp(self) -> Path:
        rule = output_of(*self.command, "-M", self.path).replace("\\\n", " ")
        contents = b"".join(map(digest, shlex.split(rule)[1:]))
        flags = " ".join(self.command).replace(str(ROOT), "").encode()
        return CACHE / hashlib.sha256(settings() + flags + contents).hexdigest()

    def passes(self, build: Path) -> bool:
        if self.stamp.exists():
            return True
        command = [TIDY, "--quiet", "-p", str(build), self.path]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode == 0:
            self.stamp.touch()
        else:
            print(result.stdout or result.stderr, flush=True)
        return result.returncode == 0


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    entries = json.loads((build / "compile_commands.json").read_text())
    foreign = (build / "generated", build / "venv", (build / "venv").resolve())
    ours = [Source.of(e) for e in entries if not any(map(Path(e["file"]).is_relative_to, foreign))]
    CACHE.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        clean = sum(pool.map(lambda source: source.passes(build), ours))
    print(f"clang-tidy: {clean} of {len(ours)} batches of sources are clean")
    return 0 if clean == len(ours) else 1


if __name__ == "__main__":
    sys.exit(main())
