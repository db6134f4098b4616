"""Keys, tokens, and text that would like to be code."""

import base64
import json
import re

from bench.cluster import fetch, free_port, metrics_at, wait_for
from bench.harness import BUILD
from tests.cli.lasting import HOSTILE, LastingFarm, product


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
    assert "sesame" not in farm.log.read_text()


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
