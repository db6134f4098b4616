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
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "tunefarm-tidy"
TIDY = "clang-tidy-19"


def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


@functools.cache
def digest(path: str) -> bytes:
    return hashlib.sha256(Path(path).read_bytes()).digest()


@functools.cache
def settings() -> bytes:
    return output_of(TIDY, "--version").splitlines()[0].encode() + digest(str(ROOT / ".clang-tidy"))


def fingerprint(command: str) -> str:
    words = shlex.split(command)
    del words[words.index("-o") : words.index("-o") + 2]
    words.remove("-c")
    files = shlex.split(output_of(*words, "-M").replace("\\\n", " "))[1:]
    flags = command.replace(str(ROOT), "").encode()
    return hashlib.sha256(settings() + flags + b"".join(map(digest, files))).hexdigest()


def passes(build: Path, entry: dict[str, str]) -> bool:
    stamp = CACHE / fingerprint(entry["command"])
    if stamp.exists():
        return True
    command = [TIDY, "--quiet", "-p", str(build), entry["file"]]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
        return False
    stamp.touch()
    return True


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    entries = json.loads((build / "compile_commands.json").read_text())
    ours = {e["file"]: e for e in entries if not Path(e["file"]).is_relative_to(build)}
    CACHE.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        failed = list(pool.map(functools.partial(passes, build), ours.values())).count(False)
    print(f"clang-tidy: {len(ours) - failed} of {len(ours)} files are clean")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
