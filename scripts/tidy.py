"""Runs clang-tidy on every source of a build, skipping those that have passed as they are.

A source counts as unchanged if its flags, the checks, and the contents of it and of every header
that it includes are. Passes are remembered in the user's cache folder, so they outlast a checkout.

Most of clang-tidy's time goes to the standard headers, so sources with the same flags are checked
several at a time, as one. A batch that fails is halved, until a source fails on its own.
"""

import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "tunefarm-tidy"
TIDY = "clang-tidy-19"
BATCH = 16


def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


@functools.cache
def digest(path: str) -> bytes:
    return hashlib.sha256(Path(path).read_bytes()).digest()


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

    @functools.cached_property
    def namespace(self) -> list[str]:
        return re.findall(r"^namespace (\S+) \{$", Path(self.path).read_text(), re.M)[:1]

    @functools.cached_property
    def private_names(self) -> set[str]:
        """Roughly: two sources that share one cannot be in a batch."""
        text = Path(self.path).read_text()
        private = "".join(re.findall(r"^namespace \{$(.*?)^\}  // namespace$", text, re.M | re.S))
        defined = (
            r"^(?:struct|class|enum class|enum) (\w+)"
            r"|^(?!using \w+::|namespace|TEST)\w[^(={\n]*?(\w+) ?[(={]"
        )
        names = {kind or other for kind, other in re.findall(defined, private, re.M)}
        return names | set(re.findall(r'^(?:extern "C" )?int (\w+)\(', text, re.M))


def batches_of(sources: list[Source]) -> list[list[Source]]:
    batches: list[list[Source]] = []
    for source in sources:
        for batch in batches:
            if (
                len(batch) < BATCH
                and batch[0].command == source.command
                and batch[0].namespace == source.namespace
                and not any(other.private_names & source.private_names for other in batch)
            ):
                batch.append(source)
                break
        else:
            batches.append([source])
    return sorted(batches, key=len, reverse=True)


def count_failures(build: Path, batch: list[Source]) -> int:
    others = [f"--extra-arg=-include{source.path}" for source in batch[1:]]
    others.append("--extra-arg=-Wno-shadow")  # The build checks that, one source at a time.
    command = [TIDY, "--quiet", "-p", str(build), *others, batch[0].path]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode == 0:
        for source in batch:
            source.stamp.touch()
        return 0
    if len(batch) == 1:
        print(result.stdout or result.stderr, flush=True)
        return 1
    half = len(batch) // 2
    return count_failures(build, batch[:half]) + count_failures(build, batch[half:])


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    entries = json.loads((build / "compile_commands.json").read_text())
    ours = {e["file"]: Source.of(e) for e in entries if not Path(e["file"]).is_relative_to(build)}
    CACHE.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = pool.map(lambda source: source.stamp.exists(), ours.values())
        changed = [source for source, clean in zip(ours.values(), passed, strict=True) if not clean]
        failed = sum(pool.map(functools.partial(count_failures, build), batches_of(changed)))
    print(f"clang-tidy: {len(ours) - failed} of {len(ours)} files are clean")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
