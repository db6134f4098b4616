"""What helps with an installation: doctor, --version and completion."""

import shutil
import tomllib

import tunefarm
from bench.harness import BUILD, TUNEFARM
from tests.conftest import ROOT


def test_doctor_passes_this_machine_and_says_how_to_mend_a_broken_installation(workspace):
    found = {check["name"]: check["status"] for check in workspace.json("doctor")["checks"]}
    assert [found[name] for name in ("programs", "kernel", "clang", "database")] == ["ok"] * 4

    alone = workspace.start("doctor", program=shutil.copy(TUNEFARM, workspace.folder))
    assert "-> install the package tunefarm-coordinator" in alone.communicate()[0]
    assert alone.returncode == 1


def test_every_part_has_one_version(workspace):
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert tunefarm.__version__ == version
    for name in ("tunefarm", "tunefarm-builder", "tunefarm-coordinator", "tunefarm-measure"):
        assert workspace.run("--version", program=BUILD / "bin" / name) == f"tunefarm {version}\n"


def test_bash_completes_commands_and_flags(workspace):
    def offers(*words):
        script = f"""{workspace.run("completion", "bash")}
            COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
            $(complete -p tunefarm | sed 's/.*-F \\([^ ]*\\).*/\\1/')
            echo "${{COMPREPLY[@]}}"
        """
        return workspace.run("-c", script, "bash", TUNEFARM, *words, program="bash").split()

    assert sorted(offers("ex")) == ["explain", "export"]
    assert offers("tune", "model.onnx", "--bu") == ["--budget"]
