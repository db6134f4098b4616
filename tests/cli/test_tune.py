"""The tune command and its private farm, with real processes."""

import contextlib
import json
import os
import pty
import re
import shutil
import signal
import urllib.request

import psutil
import pytest

from bench.cluster import wait_for
from bench.harness import BUILD
from bench.models import Net
from tests.conftest import query


def stored_trials(workspace):
    return set(query(workspace, "select id from trials"))


def wait_for_more_trials(workspace, before):
    """More than can have been on their way already."""
    wait_for(lambda: len(stored_trials(workspace)) > len(before) + 60, "new trials")


def start_tuning(workspace, model, *flags):
    """A command that runs until it is interrupted, once it has stored some trials of its own."""
    tune = workspace.start("tune", model, "--budget", "10m", "--json", *flags)
    wait_for(lambda: len(stored_trials(workspace)) > 10, "trials")
    return tune


def interrupt(tune):
    os.killpg(tune.pid, signal.SIGINT)
    out, err = tune.communicate(timeout=60)
    assert tune.returncode == 130, err
    return json.loads(out)


def test_tuning_goes_on_from_stored_trials_and_compile_says_what_it_used(workspace, cnn):
    first = workspace.json("tune", cnn, "--trials", 30, "--threads", 1, "-o", "m.so")
    assert not workspace.processes()
    assert first["trials"] == 30
    assert all(0 < task["best_ms"] <= task["default_ms"] for task in first["tasks"])
    assert workspace.error_against_peer(cnn, "m.so") < 1e-5

    second = workspace.json("tune", cnn, "--trials", 5, "--threads", 1)
    best = workspace.json("best", cnn, "--threads", 1)["tasks"]
    for before, after, stored in zip(first["tasks"], second["tasks"], best, strict=True):
        assert after["default_ms"] == before["default_ms"]
        assert after["best_ms"] <= before["best_ms"] * 1.000001
        assert stored["best_ms"] == pytest.approx(after["best_ms"])
        assert stored["source"] == "tuned"

    for other in (["--threads", 3], ["--threads", 1, "--target", "x86-64-v2"]):
        for task in workspace.json("compile", cnn, "-o", "x.so", "--no-nearest", *other)["tasks"]:
            assert task["source"] == "default"
            assert task["note"] == f"tuned only for {first['target']} threads=1"
    assert "not tuned" in workspace.run("compile", cnn, "-o", "x.so", "--strict", *other, status=1)


def test_twenty_layers_and_eight_trials_compile_and_say_so(workspace):
    net, x = Net({"x": [4, 8]}), "x"
    for width in range(8, 28):
        x = net.node("MatMul", x, net.weight(width, width + 1, scale=0.3))
    model = workspace.save(net.model(x))
    tune = workspace.start("tune", model, "--trials", 8, "-o", "m.so")
    table, log = tune.communicate()
    assert re.match(r"key +uses +share +default ms +best ms +GFLOP/s", table)
    assert "0 tasks tuned, 20 on defaults" in log
    assert "\x1b" not in log
    assert workspace.error_against_peer(model, "m.so") < 1e-5
    workspace.run("tune", model, "--trials", 32)
    workspace.run("compile", model, "-o", "m.so", "--strict")


def test_a_task_too_big_to_measure_keeps_its_default(workspace):
    net = Net({"small": [8, 8], "huge": [1 << 15, 1 << 15]})
    model = workspace.save(net.model(net.node("Relu", "small"), net.node("Relu", "huge")))
    small, huge = workspace.json("tune", model, "--trials", 2)["tasks"]
    assert small["best_ms"] > 0
    assert huge["best_ms"] is None
    assert "too big to measure" in huge["note"]


def test_a_terminal_gets_one_line_that_redraws_itself(workspace, cnn):
    ours, theirs = pty.openpty()
    environment = {**workspace.environment, "TERM": "xterm"}
    workspace.run("tune", cnn, "--budget", "3s", stderr=theirs, env=environment)
    shown = os.read(ours, 1 << 16).decode()
    assert len(re.findall(r"\r\x1b\[K\[=* *\] \d+ s, \d+ trial", shown)) > 2


def test_ctrl_c_keeps_what_was_found(workspace, cnn):
    result = interrupt(start_tuning(workspace, cnn, "-o", "m.so"))
    assert result["interrupted"]
    assert not workspace.processes()
    assert workspace.error_against_peer(cnn, "m.so") < 1e-5
    best = workspace.json("best", cnn)["tasks"]
    assert [task["best_ms"] for task in best] == [task["best_ms"] for task in result["tasks"]]


def test_a_job_survives_kill_9_of_each_service_and_of_postgresql(workspace, cnn):
    tune = start_tuning(workspace, cnn)
    for program in ("tunefarm-builder", "tunefarm-measure", "tunefarm-coordinator", "postgres"):
        before = wait_for(lambda: stored_trials(workspace), "the database")
        victims = [p for p in psutil.Process(tune.pid).children() if p.exe().endswith(program)]
        assert victims
        for victim in victims:
            victim.kill()
        wait_for_more_trials(workspace, before)
        assert before <= stored_trials(workspace)
    assert interrupt(tune)["trials"] > 60
    assert not workspace.processes()


@pytest.mark.parametrize("victims", ["the process group", "every process"])
def test_kill_9_of_the_command_loses_no_trial_and_leaves_nothing(workspace, cnn, victims):
    tune = start_tuning(workspace, cnn)
    before = stored_trials(workspace)
    for process in workspace.processes() if victims == "every process" else []:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    os.killpg(tune.pid, signal.SIGKILL)
    tune.communicate()
    wait_for(lambda: not workspace.processes(), "every process to end")

    again = workspace.start("tune", cnn, "--budget", "10m", "--json")
    assert before <= wait_for(lambda: stored_trials(workspace), "the database")
    wait_for_more_trials(workspace, before)
    interrupt(again)
    assert [entry.name for entry in (workspace.state / "run").iterdir()] == ["lock"]


def test_two_commands_share_a_state_folder_whichever_ends_first(workspace, cnn):
    together = [workspace.start("tune", cnn, "--trials", 8, "--json") for _ in range(2)]
    assert [json.loads(tune.communicate()[0])["trials"] for tune in together] == [8, 8]

    first = start_tuning(workspace, cnn)
    second = workspace.start("tune", cnn, "--trials", 150, "--threads", 1, "--json")
    workspace.run("compile", cnn, "-o", "m.so", "--strict")
    interrupt(first)
    assert json.loads(second.communicate()[0])["trials"] == 150
    assert not workspace.processes()


def test_another_hosts_state_folder_is_refused_until_it_is_released(workspace, cnn):
    workspace.state.mkdir(parents=True)
    (workspace.state / "host").symlink_to("node17")
    for command in (["tune"], ["compile", "-o", "m.so"]):
        complaint = workspace.run(*command, cnn, status=2)
        assert all(
            word in complaint for word in ("'node17'", "--state", "--farm", "tunefarm release")
        )
    assert workspace.json("release")["released"] == "node17"
    tune = start_tuning(workspace, cnn)
    assert os.readlink(workspace.state / "host") == os.uname().nodename
    assert "is using" in workspace.run("release", status=1)
    interrupt(tune)
    assert not (workspace.state / "host").is_symlink()


def test_a_deep_and_oddly_named_state_folder_and_the_users_own_pg_variables(workspace, cnn):
    state = workspace.folder / ("deep " * 30) / 'it\'s, "odd" $(x)'
    environment = {**workspace.environment, "PGPORT": "1", "PGUSER": "x", "PGSERVICE": "work"}
    results = state / "run" / "experiment" / "lock"
    results.parent.mkdir(parents=True)
    results.touch()
    assert (
        workspace.json("tune", cnn, "--trials", 3, "--state", state, env=environment)["trials"] == 3
    )
    assert results.exists()


@pytest.mark.skipif(os.geteuid() != 0, reason="every other test already runs as an ordinary user")
def test_as_an_ordinary_user(workspace, cnn):
    programs = shutil.copytree(BUILD / "bin", workspace.folder / "bin")
    os.chown(workspace.folder, 65534, 65534)
    nobody = {"user": 65534, "group": 65534, "extra_groups": [], "program": programs / "tunefarm"}
    assert workspace.json("tune", cnn, "--trials", 5, **nobody)["trials"] == 5
    for made in workspace.state.iterdir():
        shutil.rmtree(made) if made.is_dir() else made.unlink()
    assert workspace.json("tune", cnn, "--trials", 8)["trials"] == 8  # As under sudo.
    workspace.run("compile", cnn, "-o", "m.so", "--strict", **nobody)


def test_every_service_serves_metrics_on_loopback_and_nothing_else_on_tcp(workspace, cnn):
    tune = start_tuning(workspace, cnn)
    pages = {}
    for process in workspace.processes():
        with contextlib.suppress(psutil.NoSuchProcess):
            for host, port in [c.laddr for c in process.net_connections() if c.status == "LISTEN"]:
                assert host == "127.0.0.1"
                direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
                page = direct.open(f"http://{host}:{port}/metrics").read().decode()
                pages[os.path.basename(process.exe())] = page
    interrupt(tune)
    wanted = {
        "tunefarm-coordinator": [
            r'tunefarm_trials_total\{outcome="ok"\} [1-9]',
            r'tunefarm_trials_total\{outcome="wrong"\} 0',
            r'tunefarm_queue_depth\{queue="build"\} \d',
            r'tunefarm_waiting_work_seconds\{workers="gpu"\} 0',
            r'tunefarm_workers\{role="measure"\} 1',
            r"tunefarm_build_seconds_count [1-9]",
            r"tunefarm_measure_seconds_count [1-9]",
        ],
        "tunefarm-builder": [r"tunefarm_worker_build_seconds_count [1-9]"],
        "tunefarm-measure": [r'tunefarm_worker_items_total\{outcome="ok"\} [1-9]'],
    }
    assert pages.keys() == wanted.keys()
    for program, patterns in wanted.items():
        assert [p for p in patterns if not re.search(p, pages[program])] == []
