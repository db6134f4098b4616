"""How services are told what to do, found, restarted and stopped."""

import json
import re
import signal
import time

import psutil
import pytest

from bench.cluster import metrics_at, wait_for
from bench.harness import TUNEFARM
from tests.cli.lasting import LastingFarm, product
from tests.conftest import ROOT


def services_of(process):
    return {
        child.exe().rsplit("/")[-1].removeprefix("tunefarm-"): child
        for child in psutil.Process(process.pid).children()
    }


def memory_limit_of(worker):
    wait_for(worker.children, "its child")
    wait_for(lambda: "--child" in worker.children()[0].cmdline(), "that to start")
    return worker.children()[0].rlimit(psutil.RLIMIT_DATA)[0] >> 20


@pytest.mark.parametrize("kind", ["up", "private"])
def test_the_services_that_a_command_starts_get_their_settings(workspace, kind):
    (workspace.folder / "farm.conf").write_text(
        "farm = tcp://127.0.0.1:1\ntiming-lock = ours.lock\nlog-format = json\n"
        "[builder]\nmemory-limit = 3000\nkey = absent.key\ntiming-lock = builders.lock\n"
        "[measure]\nmemory-limit = 2000\nmetrics = off\n"
    )
    workspace.environment["TUNEFARM_CONFIG"] = "farm.conf"
    model = workspace.save(product(32))
    if kind == "up":
        farm = LastingFarm(workspace)
        command, log = farm.process, farm.log
        farm.run("tune", model, "--budget=10m", "--detach")
    else:
        command, log = (
            workspace.start("tune", model, "--budget=10m"),
            workspace.state / "logs/farm.log",
        )
    for lock in ("ours.lock", "builders.lock"):
        wait_for((workspace.folder / lock).exists, lock, 30)
    wait_for(lambda: '"tunefarm-measure"' in log.read_text(), "the measure worker")
    services = services_of(command)
    assert [memory_limit_of(services[role]) for role in ("builder", "measure")] == [3000, 2000]
    assert not services["measure"].net_connections()
    assert all(json.loads(line)["message"] for line in log.read_text().splitlines())


def test_a_flag_of_up_goes_to_every_service(workspace):
    workspace.environment["TUNEFARM_TIMING_LOCK"] = "overruled.lock"
    farm = LastingFarm(workspace, "--timing-lock", "ours.lock", "--memory-limit", 2500)
    farm.run("tune", workspace.save(product(32)), "--trials", 2)
    assert [lock.name for lock in workspace.folder.glob("*.lock")] == ["ours.lock"]
    assert memory_limit_of(services_of(farm.process)["measure"]) == 2500


def test_up_logs_each_service_that_it_restarts(workspace):
    farm = LastingFarm(workspace, "--log-format", "json", "--log-level", "warning")
    for role in ("builder", "measure", "coordinator", "postgres"):
        wait_for(lambda: len(services_of(farm.process)) == 4, "all four to run")
        services_of(farm.process)[role].kill()
        name = "PostgreSQL" if role == "postgres" else f"tunefarm-{role}"
        news = f"{name} died of signal 9 (Killed); restarting it"
        wait_for(lambda news=news: news in farm.log.read_text(), "the news", 10)
    [line] = [line for line in farm.log.read_text().splitlines() if news in line]
    assert json.loads(line)["message"] == news


def test_up_outlasts_a_worker_that_keeps_dying_but_not_one_that_cannot_start(workspace):
    farm = LastingFarm(workspace, "--measure", "none")
    for deaths in range(1, 6):
        wait_for(lambda: services_of(farm.process).get("builder"), "the builder").kill()
        wait_for(lambda n=deaths: farm.log.read_text().count("died of") == n, "the news", 10)
    assert "restarting it in 10 s" in farm.log.read_text()
    assert farm.json("jobs")["jobs"] == []
    farm.stop()
    flags = ("--state", farm.state, *farm.flags, "--http=off", "--memory-limit=1")
    assert "--memory-limit: '1' is not" in workspace.run("up", *flags, status=2)


def test_a_worker_drains_however_often_it_gets_sigterm(workspace):
    farm = LastingFarm(workspace, "--measure", "none", builders=0)
    worker = farm.add_worker("builder")
    wait_for(lambda: farm.json("workers")["workers"], "the worker")
    while worker.poll() is None:
        worker.terminate()
        time.sleep(0.001)
    assert worker.returncode == 0
    assert "drained" in worker.communicate()[1]
    assert metrics_at(farm.metrics)["tunefarm_leases_lost_total"] == 0


@pytest.mark.parametrize("script", ["cpu", "gpu"])
def test_a_batch_script_waits_for_its_workers_however_often_it_gets_sigterm(workspace, script):
    for role in ("builder", "measure"):  # Each drains until it is told that it may end.
        worker = workspace.folder / f"tunefarm-{role}"
        worker.write_text(
            f"#!/bin/bash\ntrap 'touch {role}.draining' TERM\ntouch {role}.up\n"
            f"until [ -e go ]; do sleep 0.02; done\nsleep 0.2\ntouch {role}.drained\n"
        )
        worker.chmod(0o755)
    workspace.environment |= {
        "PATH": f"{workspace.folder}:{workspace.environment['PATH']}",
        **dict.fromkeys(("TUNEFARM_FARM", "TUNEFARM_KEYS"), "unused"),
        **dict.fromkeys(("SLURM_CPUS_ON_NODE", "SLURM_GPUS_ON_NODE"), "1"),
    }
    batch = workspace.start(ROOT / f"deploy/slurm/{script}-workers.sbatch", program="bash")
    for stage in ("up", "draining"):
        wait_for(lambda stage=stage: len(list(workspace.folder.glob(f"*.{stage}"))) == 2, stage)
        batch.send_signal(signal.SIGTERM)
    (workspace.folder / "go").touch()
    assert batch.wait() == 0
    assert len(list(workspace.folder.glob("*.drained"))) == 2


def test_the_gpus_unit_has_the_driver_set_up_as_root_before_privileges_are_barred():
    unit = (ROOT / "deploy/systemd/tunefarm-measure-gpu@.service").read_text()
    assert re.search(r"^ExecStartPre=-?\+\S*/nvidia-modprobe -u -c ?0$", unit, re.M)


def test_a_farm_is_found_by_a_name_with_either_kind_of_address(workspace):
    (workspace.folder / "hosts").write_text("fd00::7 six both\n127.0.0.1 four both\n")
    script = """
        busybox ip address add fd00::7/128 dev lo
        "$0" up --state farm --listen 'tcp://*:7470,tcp://127.0.0.1:7471' \\
            --builders 0 --measure none | (
            read -r greeting
            for place in six:7470 four:7470 both:7470 both:7471; do
                "$0" jobs --farm tcp://$place --key farm/keys/client.key >&2 && echo $place
            done
            echo end
            cat
        )
    """
    network = ("--dev-bind", "/", "/", "--ro-bind", "hosts", "/etc/hosts", "--unshare-net")
    network += ("--cap-add", "CAP_NET_ADMIN")
    inside = workspace.start(*network, "bash", "-c", script, TUNEFARM, program="bwrap")
    reached = list(iter(lambda: inside.stdout.readline().strip() or "end", "end"))
    assert reached == ["six:7470", "four:7470", "both:7470", "both:7471"]
