"""A lasting farm, the commands that steer it, and the settings of its services."""

import json
import signal

from bench.cluster import Postgres, crowd_in, fetch, free_port, metrics_at, wait_for
from bench.harness import BUILD
from tests.cli.lasting import LastingFarm

BUILDER = BUILD / "bin/tunefarm-builder"


def test_a_detached_job_waits_for_a_worker_and_outlives_the_farm(workspace, cnn):
    assert "start one with 'tunefarm up'" in workspace.run("tune", cnn, "--detach", status=2)
    farm = LastingFarm(workspace, "--measure", "none")
    assert f"tunefarm-measure --farm {farm.endpoint} --key measure.key" in farm.greeting
    assert "already up" in workspace.run("up", "--state", farm.state, *farm.flags, status=1)
    target = ("--target", "x86-64-v2", "--threads", 1)
    job = farm.json("tune", cnn, *target, "--trials", 12, "--priority", "high", "--detach")
    assert job["note"] == "waiting for a measure worker that runs x86-64-v2 threads=1"
    wait_for(lambda: job["note"] in farm.run("jobs"), "the job to say so")

    farm.stop()
    farm.start()
    worker = farm.add_worker("measure")
    done = farm.json("watch", job["job"])
    assert (done["state"], done["trials"], done["priority"]) == ("done", 12, "high")
    assert [device["workers"] for device in farm.json("devices")["devices"]] == [1]
    workers = workspace.json("workers", "--state", farm.state)["workers"]
    assert [(w["role"], w["key"]) for w in workers] == [("builder", ""), ("measure", "measure")]
    farm.run("compile", cnn, "--strict", "-o", "m.so")  # For its winners' target, not the worker's.
    assert workspace.error_against_peer(cnn, "m.so") < 1e-5

    # SIGTERM in the middle of a job loses no lease, and the worker is gone at once.
    endless = workspace.start("tune", cnn, "--budget", "10m", *farm.access())
    wait_for(lambda: len(farm.json("jobs")["jobs"]) == 2, "the second job")
    farm.await_trials(farm.json("jobs")["jobs"][0]["job"], 5)
    worker.terminate()
    assert "drained" in worker.communicate()[1]
    assert worker.returncode == 0
    assert farm.json("devices")["devices"] == []
    assert metrics_at(farm.metrics)["tunefarm_leases_lost_total"] == 0

    assert farm.json("cancel", 2, key="admin")["state"] == "cancelled"
    assert "job 2 did not finish: cancelled by admin" in endless.communicate()[1]
    assert endless.returncode == 1
    assert "cancelled by admin" in farm.run("watch", 2, status=1)
    assert "there is no job 9" in farm.run("cancel", 9, status=2)
    farm.stop()
    assert len(workspace.json("jobs", "--state", farm.state)["jobs"]) == 2


def test_a_job_that_nobody_has_in_hand_can_be_cancelled_and_is_queued_once(workspace, cnn):
    farm = LastingFarm(workspace, "--measure", "none", builders=0)
    target = ("--target", "x86-64-v2", "--threads", 1)
    stopped = workspace.start("tune", cnn, *target, *farm.access())
    wait_for(lambda: farm.json("jobs")["jobs"], "the job")
    stopped.send_signal(signal.SIGSTOP)

    def queued(*flags):
        return farm.json("compile", cnn, *target, "-o", "m.so", "--queue-missing", *flags)["queued"]

    assert queued() == queued("--budget", "5m") == 2
    farm.run("cancel", 2)
    assert queued() is None

    wait_for(lambda: farm.api("jobs/1")["state"] == "set_aside", "the job to be set aside")
    farm.run("keygen", "bob", key="admin")
    assert "somebody else's" in farm.run("cancel", 1, key="bob", status=1)
    assert farm.json("cancel", 1)["state"] == "cancelled"
    stopped.send_signal(signal.SIGCONT)
    assert "cancelled by client" in stopped.communicate()[1]

    assert "the last admin key" in farm.run("revoke", "admin", key="admin", status=2)
    assert "needs a unit" in farm.run("prune", "--older-than", 90, key="admin", status=2)


def test_a_standby_takes_over_from_a_stopped_leader_which_then_stands_by(workspace, cnn):
    workspace.run("keygen", "--new-farm")
    ports = [(free_port(), free_port()) for _ in range(2)]
    endpoints = ",".join(f"tcp://127.0.0.1:{port}" for port, _ in ports)
    farm = ("--farm", endpoints, "--key", "keys/client.key")

    def probe(number, path):
        return fetch(f"http://127.0.0.1:{ports[number][1]}/{path}")

    with crowd_in(workspace.folder) as crowd:
        database = Postgres(crowd)
        (workspace.folder / "farm.conf").write_text(
            f"farm = {endpoints}\nlog-format = json\n[builder]\nkey = keys/builder.key\n"
            f"[measure]\nkey = keys/measure.key\n[coordinator]\ndb = {database.url}\n"
            "farm-key = keys/coordinator.key\nhttp = off\n"
        )
        coordinators = []
        for port, metrics in ports:
            flags = ("--listen", f"tcp://127.0.0.1:{port}", "--metrics", f"127.0.0.1:{metrics}")
            coordinators.append(
                crowd.start("farm", "tunefarm-coordinator", "--config", "farm.conf", *flags)
            )
            wait_for(lambda: probe(0, "readyz")[0] == 200, "a leader")
        for role in ("builder", "measure"):
            crowd.start("farm", f"tunefarm-{role}", env={"TUNEFARM_CONFIG": "farm.conf"})
        wait_for(lambda: probe(1, "readyz") == (503, "standing by\n"), "a standby")
        assert probe(1, "healthz")[0] == 200

        def trials():
            return set(database.query("select id from trials"))

        tune = workspace.start("tune", cnn, "--budget", "10m", "--json", *farm)
        wait_for(trials, "trials")
        coordinators[0].send_signal(signal.SIGSTOP)
        wait_for(lambda: probe(1, "readyz")[0] == 200, "the takeover")
        before = trials()
        wait_for(lambda: trials() > before, "the job to go on")
        coordinators[0].send_signal(signal.SIGCONT)
        wait_for(lambda: probe(0, "readyz") == (503, "standing by\n"), "the old leader to yield")

        coordinators[1].terminate()  # As in an upgrade.
        wait_for(lambda: probe(0, "readyz")[0] == 200, "the lead to pass back")
        before = trials()
        wait_for(lambda: trials() > before, "the job to go on")
        tune.send_signal(signal.SIGINT)
        assert json.loads(tune.communicate()[0])["job"] == 1
        messages = [json.loads(line)["message"] for line in crowd.log("farm").splitlines()]
        assert "another coordinator has taken over" in messages


def test_a_flag_goes_before_a_variable_and_that_before_the_file(workspace):
    settings = workspace.folder / "farm.conf"

    def complaint(text, *flags, **variables):
        settings.write_bytes(text.encode())
        environment = {**workspace.environment, **variables}
        return workspace.run(
            "--config", settings, *flags, program=BUILDER, env=environment, status=2
        )

    saved = "\ufeff; ours\r\nfarm = x\r\n\r\n[measure]\r\ngpu=0\r\n"
    saved += '[Builder] # us\r\n\tMemory_Limit = "1 #" '
    assert "'1 #' is not a whole number" in complaint(saved)
    assert "'2' is not" in complaint(saved, TUNEFARM_MEMORY_LIMIT="2")
    assert "'3' is not" in complaint(saved, "--memory-limit", 3, TUNEFARM_MEMORY_LIMIT="2")
    assert "line 2: [builder] has no setting 'gpu'" in complaint("[builder]\ngpu = 0")
    assert "line 1: 'key' needs a section" in complaint("key = builder.key")
    assert "line 1: [bulder] is not a section" in complaint("[bulder]")
    assert "line 2: 'farm' is set twice" in complaint("farm = a\nfarm = b")
    assert "'1,2 a#b' is not" in complaint("farm = x\n[builder]\nmemory-limit = 1,2 a#b # it's")
    assert "'' is not" in complaint(saved, TUNEFARM_MEMORY_LIMIT="")
    assert "line 1: expected NAME = VALUE" in complaint("timing-lock")
    assert "line 1: the quotes do not enclose" in complaint("farm = 'a")
    assert "--farm is required, or else TUNEFARM_FARM" in complaint("")
