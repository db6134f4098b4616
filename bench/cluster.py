"""Real services on loopback, for the benchmarks, the chaos run and the tests."""

import contextlib
import os
import re
import signal
import socket
import subprocess
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from bench.harness import BUILD

T = TypeVar("T")
Process = subprocess.Popen[bytes]


def wait_for(condition: Callable[[], T], what: str, seconds: float = 60) -> T:
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.05)
    return result


def free_port() -> int:
    """One below those that the system hands out, so that nothing takes it by chance."""
    while True:
        port = 10_000 + int.from_bytes(os.urandom(2)) % 20_000
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port


def fetch(url: str, body: bytes | None = None, **headers: str) -> tuple[int, str]:
    """The status and the text, past any proxy. The status is 0 if nothing listens."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with direct.open(urllib.request.Request(url, body, headers), timeout=30) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()
    except OSError:
        return 0, ""


def metrics_at(port: int) -> dict[str, float]:
    page = fetch(f"http://127.0.0.1:{port}/metrics")[1]
    return {name: float(value) for name, value in re.findall(r"^(tunefarm\S+) (\S+)$", page, re.M)}


class Crowd:
    """Processes that log to files in a folder, and end with this. A program is looked for among
    ours first."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.processes: list[Process] = []

    def start(self, log: str, *command: object, **options: Any) -> Process:
        path = f"{BUILD / 'bin'}:{os.environ['PATH']}:/usr/sbin"
        options["env"] = {**os.environ, "PATH": path, **options.get("env", {})}
        with (self.folder / f"{log}.log").open("ab") as output:
            words = [str(word) for word in command]
            self.processes.append(
                subprocess.Popen(words, stdout=output, stderr=output, cwd=self.folder, **options)
            )
        return self.processes[-1]

    def log(self, name: str) -> str:
        return (self.folder / f"{name}.log").read_text(errors="replace")

    def stop(self) -> None:
        for process in reversed(self.processes):
            process.send_signal(signal.SIGCONT)
            process.send_signal(signal.SIGINT)
            try:
                process.wait(15)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()


@contextlib.contextmanager
def crowd_in(folder: Path) -> Iterator[Crowd]:
    crowd = Crowd(folder)
    try:
        yield crowd
    finally:
        crowd.stop()


class Postgres:
    """A server with its stock settings, on a Unix socket in the crowd's folder. It also trusts the
    network of `address`, if there is one. `prefix` goes before its command."""

    def __init__(self, crowd: Crowd, address: str = "", prefix: Sequence[str] = ()) -> None:
        self.crowd = crowd
        self.folder = crowd.folder / "postgres"
        self.folder.mkdir()
        self.url = f"postgresql://tunefarm@/postgres?host={self.folder}"
        programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
        user = []
        if os.geteuid() == 0:
            crowd.folder.chmod(0o755)
            os.chown(self.folder, 65534, 65534)
            user = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
        data = self.folder / "data"
        flags = ("-U", "tunefarm", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync")
        crowd.start("postgres", *user, programs / "initdb", data, *flags).wait()
        with (data / "pg_hba.conf").open("a") as rules:
            rules.write("host all all samenet trust\n")
        listening = ("-k", self.folder, f"--listen_addresses={address}")
        self.command = (*prefix, *user, programs / "postgres", "-D", data, *listening)
        self.start()

    def start(self) -> None:
        self.process = self.crowd.start("postgres", *self.command)
        wait_for(self.is_up, "PostgreSQL")

    def is_up(self) -> bool:
        if self.process.poll() is not None:  # Its last life's processes had not all gone yet.
            self.process = self.crowd.start("postgres", *self.command)
        return subprocess.run(["pg_isready", "-q", "-d", self.url], check=False).returncode == 0

    def query(self, sql: str) -> list[str]:
        command = ["psql", "-XAtq", "-v", "ON_ERROR_STOP=1", "-c", sql, self.url]
        return subprocess.check_output(command, text=True).splitlines()
