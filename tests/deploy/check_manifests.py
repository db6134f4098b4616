"""The Helm chart against a real API server, and what can be checked of the other manifests."""

import json
import re
import shutil
import subprocess

import pytest
import yaml

from bench.cluster import crowd_in, free_port, wait_for
from bench.harness import BUILD
from tests.conftest import ROOT

TOOLS = BUILD / "deploy-tools/bin"
CHART = ROOT / "deploy/helm/tunefarm"
REQUIRED = ("--set", "image=tunefarm,database.url=postgresql://tunefarm@db/tunefarm")
EVERYTHING = (
    "--set",
    "builder.autoscaling.enabled=true,measure.gpu.replicas=2,httpTokenSecret=token,"
    "measure.cpu.autoscaling.enabled=true",
)


@pytest.fixture
def kubectl(workspace):
    etcd, peers, port = (free_port() for _ in range(3))
    (workspace.folder / "tokens").write_text("sesame,admin,1,system:masters\n")
    workspace.run("genrsa", "-out", "accounts.pem", program="openssl")

    def command(*words, text=None):
        server = (
            f"--server=https://127.0.0.1:{port}",
            "--token=sesame",
            "--insecure-skip-tls-verify",
        )
        whole = [TOOLS / "kubectl", *server, f"--cache-dir={workspace.folder}/cache", *words]
        return subprocess.run(whole, input=text, capture_output=True, text=True, check=False)

    with crowd_in(workspace.folder) as crowd:
        store = f"http://127.0.0.1:{etcd}"
        urls = (f"--listen-client-urls={store}", f"--advertise-client-urls={store}")
        crowd.start("etcd", TOOLS / "etcd", *urls, f"--listen-peer-urls=http://127.0.0.1:{peers}")
        crowd.start(
            *(
                "server",
                TOOLS / "kube-apiserver",
                f"--etcd-servers={store}",
                "--cert-dir=certificates",
            ),
            *("--bind-address=127.0.0.1", f"--secure-port={port}", "--token-auth-file=tokens"),
            *("--advertise-address=192.0.2.1", "--endpoint-reconciler-type=none"),
            *("--service-account-issuer=test", "--service-account-key-file=accounts.pem"),
            *(
                "--service-account-signing-key-file=accounts.pem",
                "--service-cluster-ip-range=10.0.0.0/24",
            ),
        )
        wait_for(lambda: command("get", "--raw", "/readyz").stdout == "ok", "the API server")
        yield command


def test_a_real_api_server_accepts_the_chart(workspace, kubectl):
    helm = {"program": TOOLS / "helm"}
    workspace.run("lint", "--strict", CHART, *REQUIRED, **helm)
    assert "whole number" in workspace.run(
        "template", CHART, *REQUIRED, "--set", "measure.cpu.cores=500m", status=1, **helm
    )
    kubectl("label", "namespace", "default", "pod-security.kubernetes.io/warn=restricted")
    apply = ("apply", "--validate=strict", "--warnings-as-errors", "-f", "-")
    for release, values in (("plain", REQUIRED), ("full", REQUIRED + EVERYTHING)):
        rendered = workspace.run("template", release, CHART, *values, **helm)
        applied = kubectl(*apply, text=rendered)
        assert applied.returncode == 0, applied.stderr
    assert kubectl(*apply, text=rendered.replace("livenessProbe", "livenesProbe")).returncode != 0

    stored = json.loads(kubectl("get", "deployments,hpa", "-o", "json").stdout)["items"]
    assert [item["metadata"]["name"] for item in stored if item["kind"] != "Deployment"] == [
        "full-builder"
    ]
    for item in (item for item in stored if item["kind"] == "Deployment"):
        name = item["metadata"]["name"]
        (container,) = item["spec"]["template"]["spec"]["containers"]
        program, *flags = container["command"] + container["args"]
        if "measure" in name:
            assert container["resources"]["requests"] == container["resources"]["limits"]
        assert ("nvidia.com/gpu" in container["resources"]["limits"]) == name.endswith("gpu")
        # The program takes those flags, and gets as far as the key that is not here.
        assert "/secrets/key" in workspace.run(*flags, program=BUILD / "bin" / program, status=2)


def test_compose_reads_its_file_and_the_programs_take_its_variables(workspace):
    file = ROOT / "deploy/docker/compose.yaml"
    environment = {**workspace.environment, "OWNER": "1000"}
    resolved = workspace.run(
        "-f", file, "config", program=TOOLS / "docker-compose", env=environment
    )
    for name in ("coordinator", "builder", "measure"):
        service = yaml.safe_load(resolved)["services"][name]
        options = {"program": BUILD / "bin" / service["command"][0], "env": service["environment"]}
        assert f"/run/secrets/{name}" in workspace.run(status=2, **options)


def test_systemd_verifies_the_units_and_the_programs_take_their_settings(workspace):
    units = shutil.copytree(ROOT / "deploy/systemd", workspace.folder / "units")
    assert len(list(units.glob("*.service"))) == 4
    for unit in units.glob("*.service"):
        text = unit.read_text().replace("/usr/local/bin", str(BUILD / "bin"))
        unit.write_text(text.replace("/etc/tunefarm/tunefarm.conf", f"{units}/tunefarm.conf"))
        verify = workspace.start(
            "verify", str(unit).replace("@.", "@0."), program="systemd-analyze"
        )
        assert (*verify.communicate(), verify.returncode) == ("", "", 0)
        program, *flags = (
            re.search("ExecStart=(.*)", unit.read_text())[1].replace("%i", "0").split()
        )
        assert "%d/key" in workspace.run(*flags, program=program, status=2)
