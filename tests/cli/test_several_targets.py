"""One library for several CPUs, and weights that are mapped from its file."""

import os
import re
from pathlib import Path

import numpy as np
import pytest

import tunefarm
from bench import models, quantisers
from bench.harness import Peer, error_of
from bench.library import Library
from tests.qemu import Qemu

LEVELS = "x86-64-v3,x86-64-v4,x86-64-v2"


@pytest.mark.parametrize("flags", [(), ("--map-weights",)])
def test_each_cpu_runs_the_best_level_that_it_has(workspace, cnn, flags):
    workspace.run("compile", cnn, "-o", "all.so", "--target", LEVELS, *flags)
    peer, qemu = Peer(cnn), Qemu("x86_64", workspace.folder)
    for processor, level in [
        ("Nehalem", "x86-64-v2"),
        ("Haswell", "x86-64-v3"),
        ("Haswell,-xsave", "x86-64-v2"),  # No system can save its wide registers.
        ("Haswell,-fma", "x86-64-v2"),
        ("Dhyana", "x86-64-v3"),
        ("Haswell,vendor=CentaurHauls", "x86-64-v3"),
    ]:
        target, outputs = qemu.run(processor, workspace.folder / "all.so", peer.inputs)
        assert target == level
        assert error_of(outputs, peer.run()) < 1e-4
    assert workspace.error_against_peer(cnn, "all.so") < 1e-4
    with pytest.raises(RuntimeError, match="for x86-64-v4 and x86-64-v3 and x86-64-v2, whose"):
        qemu.run("core2duo", workspace.folder / "all.so", peer.inputs)


def test_two_levels_hold_the_weights_once(workspace):
    model = workspace.save(models.resnet18(32))
    sizes = []
    for target in ["x86-64-v3,x86-64-v4", "x86-64-v3", "x86-64-v4"]:
        workspace.run("compile", model, "-o", "model.so", "--target", target)
        sizes.append((workspace.folder / "model.so").stat().st_size)
    assert max(sizes[1:]) < sizes[0] <= 1.05 * min(sizes[1:])


def test_each_level_takes_its_own_winners(workspace):
    model = workspace.save(models.product(24, 64, 48))
    flags = ("--threads", 1, "--no-nearest")
    workspace.run("tune", model, "--target", "x86-64-v2", "--trials", 6, *flags)
    alone = workspace.json("compile", model, "-o", "one.so", "--target", "x86-64-v2", *flags)
    both = ("compile", model, "-o", "two.so", "--target", "x86-64-v4,x86-64-v2", *flags)
    first = workspace.json(*both, "--emit", "listings")
    (second,) = first["others"]
    assert (first["target"], first["tasks"][0]["source"]) == ("x86-64-v4", "default")
    assert (second["target"], second["tasks"][0]["source"]) == ("x86-64-v2", "tuned")
    assert second["tasks"] == alone["tasks"]
    for target, is_wide in [("x86-64-v4", True), ("x86-64-v2", False)]:
        (listing,) = (workspace.folder / "listings" / target).glob("*.s")
        assert ("zmm" in listing.read_text()) == is_wide
    assert "not tuned for x86-64-v4" in workspace.run(*both, "--strict", status=1)


@pytest.mark.parametrize(
    ("command", "flags", "complaint"),
    [
        ("compile", ["--target", "x86-64-v3,aarch64"], "CPUs of one architecture"),
        ("compile", ["--target", "x86-64-v3,cuda:sm_80"], "CPUs of one architecture"),
        ("compile", ["--target", ","], "CPUs of one architecture"),
        ("compile", ["--target", "x86-64-v3,haswell"], "names x86-64-v3 twice"),
        ("compile", ["--target", "x86-64-v3,v4"], "there is no target 'v4'"),
        ("compile", ["--target", "cuda:sm_80", "--map-weights"], "--map-weights is for a CPU"),
        ("tune", ["--target", "x86-64-v2,x86-64-v3"], "tune for each by itself"),
    ],
)
def test_what_cannot_be_one_library_is_refused(workspace, cnn, command, flags, complaint):
    assert complaint in workspace.run(command, cnn, "-o", "model.so", *flags, status=2)


def test_python_tells_of_each_target_and_of_the_one_that_runs(workspace, cnn):
    output, state = workspace.folder / "model.so", workspace.state
    targets = "x86-64-v2,x86-64-v3"
    compiled = tunefarm.compile(cnn, output, target=targets, map_weights=True, state=state)
    assert [compiled.target, *(other.target for other in compiled.others)] == targets.split(",")
    assert tunefarm.load(output).target == "x86-64-v3"


def private_kibibytes():
    return int(re.search(r"RssAnon:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def test_mapped_weights_take_no_memory_of_the_process_own(workspace):
    model = workspace.save(models.product(4, 2048, 4096))
    peer, growth = Peer(model), []
    for name, flags in [("packed.so", ()), ("mapped.so", ("--map-weights",))]:
        workspace.run("compile", model, "-o", name, *flags)
        before = private_kibibytes()
        library = Library(workspace.folder / name)
        outputs = library.run(peer.inputs)
        growth.append(private_kibibytes() - before)
        del library
        assert error_of(outputs, peer.run()) < 1e-4
        assert (workspace.folder / name).stat().st_size < 34 << 20
    assert growth[0] > 28 << 10 > 8 << 10 > growth[1]


def test_a_library_is_mapped_from_its_file_though_an_earlier_one_had_that_inode(workspace):
    model, path = workspace.save(models.product(4, 8, 16)), workspace.folder / "again.so"
    workspace.run("compile", model, "-o", "made.so", "--map-weights")
    for second in range(2):
        path.write_bytes((workspace.folder / "made.so").read_bytes())
        os.utime(path, (second, second))
        loaded = tunefarm.load(path)
        assert str(path) in Path("/proc/self/maps").read_text()
        del loaded


def quantised(path):
    return quantisers.static(path, Peer(path).feeds)


@pytest.mark.parametrize(
    ("model", "change"),
    [
        (lambda: models.resnet18(32), Path),
        (lambda: models.encoder(1, 64, 30522, 32), Path),
        (lambda: models.vit_tiny(48, 1, 64), quantised),
    ],
)
def test_mapping_changes_no_bit_of_the_results(workspace, model, change):
    path = change(workspace.save(model()))
    workspace.run("compile", path, "-o", "packed.so")
    workspace.run("compile", path, "-o", "mapped.so", "--map-weights")
    peer = Peer(path)
    peer.resize({"seq": 9})
    inputs = peer.inputs
    packed, mapped = (Library(workspace.folder / n).run(inputs) for n in ("packed.so", "mapped.so"))
    for ours, theirs in zip(mapped, packed, strict=True):
        np.testing.assert_array_equal(ours, theirs)
