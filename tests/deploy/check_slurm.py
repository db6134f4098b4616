"""The batch scripts, on a real Slurm of one node. It needs root."""

import os
import socket
import subprocess

import pytest

from bench.cluster import crowd_in, free_port, metrics_at, wait_for
from bench.harness import BUILD
from tests.cli.lasting import LastingFarm
from tests.conftest import ROOT


@pytest.fixture
def slurm(workspace):
    """Runs one of Slurm's commands. /dev/null stands for the node's GPU, which is the emulator."""
    folder, host = workspace.folder / "slurm", socket.gethostname().split(".")[0]
    (folder / "spool").mkdir(parents=True)
    (folder / "gres.conf").write_text("Name=gpu File=/dev/null\n")
    (folder / "slurm.conf").write_text(f"""
        ClusterName=test
        SlurmctldHost={host}(127.0.0.1)
        SlurmctldPort={free_port()}
        SlurmdPort={free_port()}
        CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
        AuthInfo=socket={folder}/munge.socket
        StateSaveLocation={folder}/spool
        SlurmdSpoolDir={folder}/spool
        SlurmctldPidFile={folder}/slurmctld.pid
        SlurmdPidFile={folder}/slurmd.pid
        ProctrackType=proctrack/linuxproc
        TaskPlugin=task/affinity
        SelectType=select/cons_tres
        SlurmdParameters=config_overrides
        GresTypes=gpu
        NodeName={host} NodeAddr=127.0.0.1 CPUs={len(os.sched_getaffinity(0))} Gres=gpu:1
        PartitionName=all Nodes=ALL Default=YES State=UP
    """)
    (folder / "munge.key").write_bytes(os.urandom(128))
    (folder / "munge.key").chmod(0o600)
    environment = {"SLURM_CONF": str(folder / "slurm.conf")}

    def command(*words, **variables):
        whole = {**workspace.environment, **environment, **variables}
        whole["PATH"] = f"{BUILD / 'bin'}:{whole['PATH']}"
        return subprocess.run(
            words, env=whole, cwd=folder, capture_output=True, text=True, check=False
        ).stdout

    with crowd_in(folder) as crowd:
        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        crowd.start("munge", "munged", "-Ff", f"--socket={folder}/munge.socket", *files)
        wait_for((folder / "munge.socket").exists, "munged")
        for daemon in ("slurmctld", "slurmd"):
            crowd.start(daemon, daemon, "-D", env=environment)
        wait_for(lambda: "idle" in command("sinfo"), "the node")
        yield command
        command("scancel", "--me")
        wait_for(lambda: not command("squeue", "-h"), "the queue to empty")


@pytest.mark.parametrize(("script", "target"), [("cpu", "x86-64-v"), ("gpu", "cuda:sm_")])
def test_a_job_finishes_on_workers_that_slurm_starts_and_drains(
    workspace, cnn, slurm, script, target
):
    farm = LastingFarm(workspace, "--measure", "none", builders=0)
    variables = {"TUNEFARM_FARM": farm.endpoint, "TUNEFARM_KEYS": str(farm.state / "keys")}
    path = ROOT / f"deploy/slurm/{script}-workers.sbatch"
    batch = slurm("sbatch", "--parsable", "--cpus-per-task=1", path, **variables).strip()
    wait_for(lambda: farm.json("devices")["devices"], "the workers")

    job = farm.json("tune", cnn, "--trials", 30 if script == "cpu" else 6, "-o", "m.so")
    assert job["target"].startswith(target)
    assert (job["trials"], job["failures"]) == (30 if script == "cpu" else 6, 0)
    assert workspace.error_against_peer(cnn, "m.so") < 1e-5
    assert {w["key"] for w in farm.json("workers")["workers"] if w["items"]} >= {
        "builder",
        "measure",
    }

    as_at_the_time_limit = ("--batch", "--signal=TERM")
    slurm("scancel", *(as_at_the_time_limit if script == "gpu" else ()), batch)
    wait_for(lambda: not slurm("squeue", "-h"), "the batch job to end")
    assert (workspace.folder / f"slurm/slurm-{batch}.out").read_text().count("drained") >= 2
    assert metrics_at(farm.metrics)["tunefarm_leases_lost_total"] == 0


def test_allocations_follow_the_work_that_waits(workspace, cnn, slurm):
    farm = LastingFarm(workspace, "--measure", "none", builders=0)
    variables = {"TUNEFARM_FARM": farm.endpoint, "TUNEFARM_KEYS": str(farm.state / "keys")}

    def allocations_after_scaling():
        metrics = f"http://127.0.0.1:{farm.metrics}/metrics"
        slurm(ROOT / "deploy/slurm/scale.sh", metrics, "cpu", "2", **variables)
        return len(slurm("squeue", "-h", "--states=PENDING,RUNNING").splitlines())

    assert allocations_after_scaling() == 0
    farm.run("tune", cnn, "--target=x86-64-v3", "--threads=1", "--trials", 10**6, "--detach")
    wait_for(lambda: allocations_after_scaling() == 2, "two allocations")
    farm.await_trials(1, 1)
    farm.run("cancel", 1)
    wait_for(lambda: allocations_after_scaling() == 0, "their end")
