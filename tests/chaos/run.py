"""Runs a farm of real processes, on hosts that are network namespaces, through random faults.

Usage, as root: ./dev chaos [FAULTS] [--seed N]
"""

import argparse
import contextlib
import json
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import psutil

from bench import models
from bench.cluster import Postgres, crowd_in, wait_for
from bench.harness import TUNEFARM, Peer, error_of, tunefarm
from bench.library import Library

HOSTS = ("db", "first", "second", "left", "right", "desk")


def ip(*words):
    subprocess.run(["ip", *words], check=True)


class Network:
    """A namespace for each host, and one for the switch between them. The machine's own network is
    never touched."""

    def __init__(self, stack):
        for host in ("switch", *HOSTS):
            ip("netns", "add", self.name(host))
            stack.callback(ip, "netns", "delete", self.name(host))
        self.ip("switch", "link", "add", "name", "hub", "up", "type", "bridge")
        for host in HOSTS:
            peer = ("peer", "name", "eth0", "netns", self.name(host))
            self.ip("switch", "link", "add", "name", f"to-{host}", "up", "type", "veth", *peer)
            self.ip("switch", "link", "set", f"to-{host}", "master", "hub")
            self.ip(host, "address", "add", f"{self.address(host)}/24", "dev", "eth0")
            self.ip(host, "link", "set", "eth0", "up")
            self.ip(host, "link", "set", "lo", "up")

    def name(self, host):
        return f"tunefarm-{os.getpid()}-{host}"

    def address(self, host):
        return f"10.77.0.{HOSTS.index(host) + 1}"

    def ip(self, host, *words):
        ip("-n", self.name(host), *words)

    def on(self, host):
        return ("ip", "netns", "exec", self.name(host))

    @contextlib.contextmanager
    def unplugged(self, host):
        self.ip("switch", "link", "set", f"to-{host}", "nomaster")
        yield
        self.ip("switch", "link", "set", f"to-{host}", "master", "hub")

    @contextlib.contextmanager
    def parted(self, host, other):
        """Both still reach everyone else."""
        self.ip(host, "route", "add", "blackhole", self.address(other))
        yield
        self.ip(host, "route", "delete", "blackhole", self.address(other))


@contextlib.contextmanager
def stopped(processes):
    def send(number):
        for process in processes:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.send_signal(number)

    send(signal.SIGSTOP)
    try:
        yield
    finally:
        send(signal.SIGCONT)


def family(process):
    parent = psutil.Process(process.pid)
    return [parent, *parent.children()]


class Farm:
    def __init__(self, stack, folder):
        self.net = net = Network(stack)
        self.crowd = stack.enter_context(crowd_in(folder))
        self.database = Postgres(self.crowd, net.address("db"), net.on("db"))
        tunefarm("keygen", "--new-farm", "-o", folder / "keys")
        both = ",".join(f"tcp://{net.address(host)}:7470" for host in ("first", "second"))
        self.flags = ("--farm", both, "--key", folder / "keys/author.key")
        self.commands = {}
        for host in ("first", "second"):
            self.commands[f"coordinator on {host}"] = (
                *(*net.on(host), "tunefarm-coordinator", "--listen", "tcp://*:7470"),
                *("--db", f"postgresql://tunefarm@{net.address('db')}/postgres"),
                *("--farm-key", "keys/coordinator.key"),
            )
        for host in ("left", "right"):
            for role in ("builder", "measure"):
                self.commands[f"{role} on {host}"] = (
                    *(*net.on(host), f"tunefarm-{role}", "--farm", both),
                    *("--key", f"keys/{role}.key", "--log-level", "debug"),
                )
        self.services = {}
        for name in self.commands:
            self.start(name)

    def start(self, name):
        self.services[name] = self.crowd.start(name, *self.commands[name], "--timing-lock", "")

    def command(self, *words):
        words = (*self.net.on("desk"), TUNEFARM, *words, *self.flags, "--json")
        return [str(word) for word in words]

    def ask(self, *words):
        return json.loads(subprocess.check_output(self.command(*words)))

    def leader(self):
        pid = int(self.database.query("select split_part(holder, ':', 2) from leaders")[0])
        names = [name for name, process in self.services.items() if process.pid == pid]
        return names[0] if names else "coordinator on first"

    def trials(self):
        return int(self.database.query("select count(*) from trials")[0])

    def acknowledged(self):
        logs = "".join(self.crowd.log(name) for name in self.services)
        return re.findall(r"trial (\d+) is stored", logs)

    @contextlib.contextmanager
    def ended(self, name, number):
        self.services[name].send_signal(number)
        yield
        self.services[name].wait()
        self.start(name)

    @contextlib.contextmanager
    def database_ended(self, number):
        for process in family(self.database.process)[: None if number == signal.SIGKILL else 1]:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.send_signal(number)
        yield
        self.database.process.wait()
        self.database.start()

    def faults(self, dice):
        """Each by its name. None begins until it is entered."""
        leader = self.leader()
        standby = next(name for name in self.services if "coordinator" in name and name != leader)
        host, side = leader.split()[-1], dice.choice(("left", "right"))
        victims = {"the leader": leader, "the standby": standby}
        victims |= {f"a {role} worker": f"{role} on {side}" for role in ("builder", "measure")}
        faults = {}
        for label, name in victims.items():
            faults[f"kill -9 of {label}"] = self.ended(name, signal.SIGKILL)
            faults[f"SIGTERM of {label}"] = self.ended(name, signal.SIGTERM)
            faults[f"SIGSTOP of {label}"] = stopped(family(self.services[name]))
        return faults | {
            "kill -9 of PostgreSQL": self.database_ended(signal.SIGKILL),
            "restart of PostgreSQL": self.database_ended(signal.SIGINT),
            "SIGSTOP of PostgreSQL": stopped(family(self.database.process)),
            "partition of the leader from all": self.net.unplugged(host),
            "partition of the leader from PostgreSQL": self.net.parted(host, "db"),
            "partition of the leader from some workers": self.net.parted(host, side),
            "partition of PostgreSQL from all": self.net.unplugged("db"),
            "partition of some workers from all": self.net.unplugged(side),
            "partition of the client from all": self.net.unplugged("desk"),
        }


def require(holds, complaint):
    if not holds:
        raise RuntimeError(complaint)


def torment(farm, dice, count):
    """Every kind of fault comes once before any comes again, and some come on top of another."""
    suffered, deck = Counter(), []
    while suffered.total() < count:
        faults = farm.faults(dice)
        deck = deck or dice.sample(sorted(faults), len(faults))
        names = [deck.pop()]
        if deck and deck[-1].startswith("partition of some") and suffered.total() + 1 < count:
            names.append(deck.pop())
        seconds = dice.choice((0.3, 1, 4, 8))  # A lease lasts 3 s, and a leader's term 5.
        with contextlib.ExitStack() as stack:
            for name in names:
                stack.enter_context(faults[name])
            time.sleep(seconds)
        suffered.update(names)
        healed, before = time.monotonic(), farm.trials()
        wait_for(lambda before=before: farm.trials() > before, f"work to go on after {names}")
        print(f"{suffered.total():4} {' and '.join(names)} for {seconds} s;", end=" ")
        print(f"work went on after {time.monotonic() - healed:.1f} s", flush=True)
        dead = [name for name, process in farm.services.items() if process.poll() is not None]
        require(not dead, f"{dead} ended by itself")
    return suffered


def write_kernel(folder):
    """A space too big to finish, whose data must be fetched again after each worker's death. A
    fifth of its configurations are wrong, and the fastest is one of them."""
    (folder / "copy.c").write_text(
        "float copy(float* to, const float* from) {\n"
        "  for (int i = a % 5 == 0; i < 1500000; ++i) to[i] = from[i];\n"
        "  return 1 + a + b + c;\n}"
    )
    data = {"Type": "float", "MemoryType": "Vector", "Size": 1_500_000}
    values = {"FillType": "Random", "RandomSeed": 1}
    parameters = [{"Name": name, "Values": "range(100)"} for name in "abc"]
    kernel = {"Language": "C", "KernelName": "copy", "KernelFile": "copy.c"} | {
        "Arguments": [data | {"Name": "to"}, data | values],
        "ReferenceArguments": [{"TargetName": "to"} | values],
    }
    t1 = {"ConfigurationSpace": {"TuningParameters": parameters}, "KernelSpecification": kernel}
    (folder / "copy.json").write_text(json.dumps(t1))
    return folder / "copy.json"


def audit_kernel(farm, path):
    trials = (
        "select count(*) from trials where starts_with(schedule, 'configuration')"
        " and {} (substring(decisions from 'a=(\\d+)')::int % 5 = 0) and outcome = '{}'"
    )
    right, passed, refused = (
        int(farm.database.query(trials.format(*words))[0])
        for words in (("not", "ok"), ("", "ok"), ("not", "wrong"))
    )
    require(right > 0 and passed + refused == 0, f"{passed + refused} of {right} were misjudged")
    best = farm.ask("best", path)["best"]
    require(best["a"] % 5 != 0, f"{best} is wrong, and has won")
    print(f"{path.name} has had {right} right trials, and {best} has won")


def audit(farm, paths):
    stored = set(farm.database.query("select id from trials"))
    acknowledged = farm.acknowledged()
    require(acknowledged, "no trial was acknowledged")
    require(set(acknowledged) <= stored, f"lost trials: {set(acknowledged) - stored}")
    require(len(set(acknowledged)) == len(acknowledged), "a trial was acknowledged twice")
    miscounted = farm.database.query(
        "select number from jobs where trials <> (select count(distinct (task, schedule))"
        " from trials where job = jobs.id and outcome = 'ok' and not final and not disturbed)"
    )
    require(not miscounted, f"jobs {miscounted} miscount their trials")
    print(
        f"{len(acknowledged)} trials were acknowledged, and all are among the {len(stored)} stored"
    )
    terms = sum(farm.crowd.log(name).count("leading, in epoch") for name in farm.services)
    print(f"there were {terms} leaders in turn")
    for path in paths:
        library = path.with_suffix(".so")
        farm.ask("compile", path, "--strict", "-o", library)
        peer = Peer(path)
        error = error_of(Library(library).run(peer.inputs), peer.run())
        require(error < 1e-4, f"{library.name} is off by {error}")
        print(f"{library.name} is wholly tuned, and within {error:.1e} of ONNX Runtime")


def run(folder, faults, seed):
    paths = [models.write(name, folder) for name in ("resnet18", "mobilenet_v2")]
    with contextlib.ExitStack() as stack:
        farm = Farm(stack, folder)
        wait_for(lambda: len(farm.ask("workers")["workers"]) == 4, "the workers")
        farm.ask("tune", paths[0], "--budget", "10h", "--detach")
        attached = farm.crowd.start("client", *farm.command("tune", paths[1], "--budget", "10h"))
        kernel = write_kernel(folder)
        author = farm.crowd.start("author", *farm.command("tune", kernel, "--budget", "10h"))
        wait_for(lambda: farm.trials() > 0, "the first trial")
        for name, count in sorted(torment(farm, random.Random(seed), faults).items()):
            print(f"{count:4} times {name}")
        require(attached.poll() is None and author.poll() is None, "a client gave up")
        wait_for(
            lambda: all(job["trials"] > 50 for job in farm.ask("jobs")["jobs"]), "the defaults"
        )
        for client in (attached, author):
            client.send_signal(signal.SIGINT)
            client.wait()
        farm.ask("cancel", 1)
        states = [job["state"] for job in farm.ask("jobs")["jobs"]]
        require(states == ["cancelled"] * 3, f"the jobs are {states}")
        audit(farm, paths)
        audit_kernel(farm, kernel)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("faults", type=int, nargs="?", default=100)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    arguments = parser.parse_args()
    if os.geteuid() != 0:
        sys.exit("error: network namespaces need root")
    folder = Path(tempfile.mkdtemp(prefix="tunefarm-chaos-"))
    print(f"seed {arguments.seed}; if this fails, the logs stay in {folder}")
    run(folder, arguments.faults, arguments.seed)
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
