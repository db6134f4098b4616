"""The Prometheus configuration, its alerts and the Grafana dashboard's queries."""

import json
import math
import re
import shutil
import urllib.parse

import yaml

from bench.cluster import crowd_in, fetch, free_port, wait_for
from bench.harness import BUILD
from tests.cli.lasting import LastingFarm
from tests.conftest import ROOT

MONITORING = ROOT / "deploy/monitoring"


def test_promtool_passes_the_configuration_the_rules_and_their_tests(workspace):
    assert "9 rules" in workspace.run(
        "check", "config", MONITORING / "prometheus.yml", program="promtool"
    )
    assert "SUCCESS" in workspace.run(
        "test", "rules", MONITORING / "alerts_test.yml", program="promtool"
    )


def test_prometheus_scrapes_the_farm_and_every_query_returns_data(workspace, cnn):
    farm = LastingFarm(workspace, "--measure", "none", builders=0)
    ports = {9470: farm.metrics, 9471: free_port(), 9472: free_port()}
    for role, usual in (("builder", 9471), ("measure", 9472)):
        metrics = ("--metrics", f"127.0.0.1:{ports[usual]}")
        workspace.start(*farm.access(role), *metrics, program=BUILD / f"bin/tunefarm-{role}")
    shipped = (MONITORING / "prometheus.yml").read_text().replace("15s", "1s")
    (workspace.folder / "prometheus.yml").write_text(
        re.sub(r"947\d", lambda m: str(ports[int(m[0])]), shipped)
    )
    shutil.copy(MONITORING / "alerts.yml", workspace.folder)
    address = f"127.0.0.1:{free_port()}"

    def values(expression):
        status, text = fetch(
            f"http://{address}/api/v1/query?query={urllib.parse.quote(expression)}"
        )
        found = json.loads(text)["data"]["result"] if status == 200 else []
        return [float(series["value"][1]) for series in found]

    with crowd_in(workspace.folder) as crowd:
        flags = (
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=data",
            f"--web.listen-address={address}",
        )
        crowd.start("prometheus", "prometheus", *flags)
        wait_for(lambda: values("up") == [1, 1, 1], "all three services to be scraped")
        farm.run("tune", cnn, "--budget", "8s")
        panels = json.loads((MONITORING / "grafana.json").read_text())["panels"]
        queries = [target["expr"] for panel in panels for target in panel["targets"]]
        assert len(queries) == 20
        for query in queries:
            found = values(query.replace("$__rate_interval", "1m"))
            assert found, query
            assert all(map(math.isfinite, found)), query
        assert values("sum(rate(tunefarm_trials_total[1m]))")[0] > 0

        for rule in yaml.safe_load((MONITORING / "alerts.yml").read_text())["groups"][0]["rules"]:
            for selector in re.findall(r"tunefarm_\w+(?:\{.*?\})?", rule["expr"]):
                assert values(selector), selector
        page = fetch(f"http://127.0.0.1:{farm.metrics}/metrics")[1]
        assert workspace.start("check", "metrics", program="promtool", stdin=-1).communicate(
            page
        ) == ("", "")
