"""Keys, tokens, and text that would like to be code."""

import base64
import json
import os
import re
import shutil
import subprocess

import pytest

from bench.cluster import Postgres, crowd_in, fetch, free_port, metrics_at, wait_for
from bench.harness import BUILD
from tests.cli.lasting import HOSTILE, LastingFarm, product
from tests.conftest import query


def test_no_key_a_revoked_key_and_a_wrong_role_are_each_refused(workspace, cnn):
    farm = LastingFarm(workspace)
    assert "needs a key" in workspace.run("jobs", "--farm", farm.endpoint, status=2)
    assert "has the role read-only" in farm.run("tune", cnn, key="read-only", status=2)
    assert "it takes admin" in farm.run("keygen", "eve", "--role", "admin", status=2)
    assert not (workspace.folder / "eve.key").exists()
    assert "it takes measure to measure" in farm.add_worker("measure", "builder").communicate()[1]

    workspace.run("keygen", "ada", "--state", farm.state)
    farm.run("keygen", "node", "--role", "builder", key="admin")
    assert "is in use" in farm.run("keygen", "ada", "-o", "again.key", key="admin", status=2)
    job = farm.json("tune", cnn, "--budget", "10m", "--detach", key="ada")["job"]
    assert "belongs to 'ada'" in farm.run("cancel", job, status=2)
    worker = farm.add_worker("builder", "node")
    wait_for(lambda: "node" in farm.run("workers"), "the builder")

    for name in ("ada", "node", "client"):
        farm.run("revoke", name, key="admin")
    assert "this key is revoked" in worker.communicate()[1]  # It was connected all along.
    assert "refuses the key" in farm.run("jobs", key="ada", status=2)
    command_lines = [" ".join(process.cmdline()) for process in workspace.processes()]
    farm.stop()
    farm.start()
    assert "refuses the key" in farm.run("jobs", status=2)
    keys = farm.json("keys", key="admin")["keys"]
    assert {key["name"] for key in keys if key["revoked_at"]} == {"ada", "node", "client"}

    public = farm.log.read_text() + farm.greeting + str(command_lines) + str(keys)
    files = list(workspace.folder.rglob("*.key"))
    assert len(files) == 9
    for file in files:
        assert re.search(r"secret (\w{64})", file.read_text())[1] not in public
        assert file.stat().st_mode & 0o777 == 0o600


def test_http_stays_on_loopback_unless_it_has_a_token(workspace):
    coordinator = {"program": BUILD / "bin/tunefarm-coordinator", "status": 2}
    flags = ("--db", "host=/nowhere", "--listen")
    assert "all TCP needs CURVE" in workspace.run(
        *flags, f"tcp://127.0.0.1:{free_port()}", **coordinator
    )
    assert "needs --http-token-file" in workspace.run(
        *flags, "s", "--http", "0.0.0.0:1", **coordinator
    )

    token = workspace.folder / "token"
    token.write_text("open sesame, please\r\n")
    token.chmod(0o600)
    farm = LastingFarm(workspace, "--http-token-file", token, "--measure", "none")
    basic = "Basic " + base64.b64encode(b"anyone:open sesame, please").decode()
    for route in ("", "api/v1/jobs", "api/v1/lookup?target=cuda:sm_80"):
        assert fetch(farm.page + route)[0] == 401
        assert fetch(farm.page + route, Authorization="Bearer open sesame")[0] == 401
        assert fetch(farm.page + route, Authorization="Bearer open sesame, please")[0] == 200
        assert fetch(farm.page + route, Authorization=basic)[0] == 200
    assert "sesame" not in farm.log.read_text() + farm.greeting


def test_up_makes_a_token_and_prints_a_link_that_carries_it(workspace):
    farm = LastingFarm(workspace, "--measure", "none", builders=0)
    for route in ("", "api/v1/jobs", "api/v1/workers", "api/v1/jobs?token=", "?token=" + "0" * 32):
        assert fetch(farm.page + route)[0] == 401
    file, link = farm.state / "keys/http.token", farm.link
    token = file.read_text().strip()
    assert link == f"{farm.page}?token={token}"
    assert fetch(link)[0] == fetch(f"{farm.page}api/v1/jobs?token={token}")[0] == 200
    assert file.stat().st_mode & 0o777 == 0o600
    public = farm.log.read_text() + str([process.cmdline() for process in workspace.processes()])
    assert token not in public

    farm.stop()
    farm.start()
    assert farm.link == link


def statuses_for(users, url):
    wget = ("busybox", "wget", "-Y", "off", "-SO-", url)
    said = [subprocess.run(wget, user=user, capture_output=True, check=False) for user in users]
    return [int(re.search(rb"HTTP/1.1 (\d+)", each.stderr)[1]) for each in said]


@pytest.mark.skipif(os.geteuid() != 0, reason="it acts as another user")
def test_a_private_farms_metrics_are_only_for_its_user(workspace):
    workspace.start("tune", workspace.save(product(32)), "--budget=10m")
    log = workspace.state / "logs/farm.log"
    for role in ("coordinator", "builder", "measure"):
        pattern = rf"{role}.*metrics at (\S+)"
        url = wait_for(lambda p=pattern: log.exists() and re.search(p, log.read_text()), role)[1]
        assert statuses_for((0, 54321), url) == [200, 403]


@pytest.mark.skipif(os.geteuid() != 0, reason="it acts as two other users")
def test_a_coordinator_with_no_token_answers_only_its_own_user(workspace):
    address = f"127.0.0.1:{free_port()}"
    program = shutil.copy(BUILD / "bin/tunefarm-coordinator", workspace.folder)
    with crowd_in(workspace.folder) as crowd:
        database = Postgres(crowd)
        flags = ("--db", database.url, "--listen", database.folder / "farm.sock", "--http", address)
        crowd.start("farm", program, *flags, user=65534)
        wait_for(lambda: fetch(f"http://{address}/api/v1/jobs")[0] == 200, "the coordinator")
        assert statuses_for((65534, 54321), f"http://{address}/api/v1/jobs") == [200, 403]
        assert fetch(f"http://{address}/", Host="rebound.example")[0] == 403


def test_a_ledger_that_cannot_be_written_gets_one_warning_and_is_written_once_it_can(workspace):
    farm = LastingFarm(workspace, "--measure", "none", builders=0)
    obstacle = workspace.folder / "ledgers"
    obstacle.touch()
    ledger = obstacle / "standby.ledger"
    url = f"postgresql://tunefarm@/postgres?host={farm.state}/postgres"
    standby = workspace.start(
        *("--db", url, "--farm-key", farm.state / "keys/coordinator.key", "--key-ledger", ledger),
        *("--listen", f"tcp://127.0.0.1:{free_port()}", "--http=off", "--metrics=off"),
        program=BUILD / "bin/tunefarm-coordinator",
    )
    warning = "a restore undoes revocations"
    assert any(warning in line for line in standby.stderr)

    obstacle.unlink()
    wait_for(ledger.exists, "another try")
    assert ledger.read_text() == (farm.state / "keys/coordinator.ledger").read_text()
    standby.terminate()
    assert warning not in standby.stderr.read()


def test_a_standby_keeps_its_own_ledger_and_a_revocation_outlasts_a_restore_under_it(workspace):
    farm = LastingFarm(workspace, "--measure", "none", builders=0)
    farm.run("keygen", "ada", key="admin")
    ledger = workspace.folder / "standby.ledger"
    url = f"postgresql://tunefarm@/postgres?host={farm.state}/postgres"
    workspace.start(
        *("--db", url, "--farm-key", farm.state / "keys/coordinator.key", "--key-ledger", ledger),
        *("--listen", f"tcp://127.0.0.1:{free_port()}", "--http=off", "--metrics=off"),
        program=BUILD / "bin/tunefarm-coordinator",
    )
    wait_for(ledger.exists, "the standby")
    farm.run("revoke", "ada", key="admin")
    wait_for(lambda: "revoke " in ledger.read_text(), "the standby to learn of it")

    workspace.state = farm.state
    undo = "update tunefarm.keys set revoked_at = null where name = 'ada'"
    assert query(workspace, undo) == ["UPDATE", "1"]
    revoked = "select name from tunefarm.keys where revoked_at is not null"
    wait_for(lambda: query(workspace, revoked) == ["ada"], "the ledger to mend the database")


def test_no_restore_brings_a_revoked_key_back_and_up_offers_none(workspace):
    farm = LastingFarm(workspace, "--measure", "none", builders=0)
    for name in ("ada", "bob"):
        farm.run("keygen", name, key="admin")
    workspace.run("backup", "-o", "farm.backup", "--state", farm.state)
    for name in ("ada", "builder"):
        farm.run("revoke", name, key="admin")
    farm.run("keygen", "ada", "-o", "again.key", key="admin")
    farm.stop()

    old = farm.state
    workspace.run("restore", "farm.backup", "--state", "restored")
    for state in ("restored", "empty"):
        farm.state = workspace.folder / state
        shutil.copytree(old / "keys", farm.state / "keys")
        farm.start()
        for key in ("ada", "builder"):
            assert "refuses the key" in farm.run("jobs", key=key, status=2)
        for key in ("bob", "again", "client"):
            assert farm.json("jobs", key=key)["jobs"] == []
        assert "builder.key" not in farm.greeting
        assert "keygen NAME --role builder" in farm.greeting
        assert "--key measure.key" in farm.greeting
        farm.stop()

    ledger = farm.state / "keys/coordinator.ledger"
    ledger.write_text(ledger.read_text().replace("revoke ", "rev ", 1))
    complaint = workspace.run("up", "--state", farm.state, *farm.flags, "--http=off", status=2)
    assert "coordinator.ledger: line 3 is damaged" in complaint


def test_a_backup_is_as_private_as_its_database_and_replaces_only_a_file(workspace):
    LastingFarm(workspace, "--measure", "none", builders=0)
    (workspace.folder / "latest").symlink_to("farm.backup")
    (workspace.folder / "farm.backup").touch()
    workspace.run("backup", "-o", "latest", "--state", "farm")
    assert (workspace.folder / "farm.backup").read_bytes().startswith(b"PGDMP")
    assert (workspace.folder / "farm.backup").stat().st_mode & 0o777 == 0o600
    os.mkfifo(workspace.folder / "pipe")
    assert "needs a file" in workspace.run("backup", "-o", "pipe", "--state", "farm", status=2)


def test_names_like_html_sql_and_shell_commands_stay_text(workspace):
    farm = LastingFarm(workspace, "--log-format", "json")
    owner = HOSTILE[:60]
    farm.run("keygen", owner, "-o", "odd.key", key="admin")
    model = workspace.save(product(32), HOSTILE)
    series = set(metrics_at(farm.metrics))
    farm.run("tune", model, "--trials", 2, "-o", "m.so", key="odd")
    farm.run("tune", model, "--trials", 1, "--name", "two\nlines \x1b[2J", key="odd")

    second, first = farm.api("jobs")["jobs"]
    assert (first["name"], first["owner"]) == (HOSTILE, owner)
    assert second["name"] == "two\nlines \\x1b[2J"
    table = farm.run("jobs")
    assert HOSTILE in table
    assert len(table.splitlines()) == 3
    assert any(HOSTILE in json.loads(line)["message"] for line in farm.log.read_text().splitlines())
    assert all(re.fullmatch(r'\w+(\{\w+="[\w.+]+"\})?', name) for name in metrics_at(farm.metrics))
    assert {name for name in metrics_at(farm.metrics) if "_seconds" not in name} <= series
    assert b"onerror" not in (workspace.folder / "m.so").read_bytes()
    assert not list(workspace.folder.rglob("pwned"))
