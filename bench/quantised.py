"""Times quantised models in turns with ONNX Runtime and OpenVINO, which run the same file."""

import argparse
import os
import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx

from bench import models
from bench.against_peers import openvino_for
from bench.harness import BUILD, Peer, alternate, save_inputs, tunefarm
from bench.library import Array, Library
from bench.quantisers import QUANTISERS
from bench.resident import resident_mib

USUAL = [
    "minilm:dynamic",
    "bert_base:dynamic",
    "resnet50:static",
    "mobilenet_v2:static",
    "vit_tiny:static",
]


def write(case: str, folder: Path) -> tuple[Path, Path]:
    """The float model, and the quantised one."""
    name, kind = case.rsplit(":", 1)
    model = folder / "model.onnx"
    onnx.save(models.MODELS[name]() if name in models.MODELS else onnx.load(name), model)
    feeds = Peer(model, dims=models.dims_of(model), optimized=False).feeds
    return model, QUANTISERS[kind](model, feeds) if kind in QUANTISERS else Path(kind)


def distance(actual: Array, exact: Array) -> float:
    return float(np.linalg.norm(actual - exact) / np.linalg.norm(exact))


def race(files: tuple[Path, Path], threads: int, arguments: argparse.Namespace) -> dict[str, float]:
    """Our speed over each rival's. One of them is our own library of the float model."""
    dims = models.dims_of(files[0])
    peer = Peer(files[1], threads, dims)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        command = ["compile"] if arguments.untuned else ["tune", "--budget", arguments.budget]
        target = "x86-64-v3" if arguments.avx2 else "native"
        flags = ["--threads", threads, "--target", target, "--state", folder / "state"]
        flags += [f"--dim={dim}" for dim in dims]
        tunefarm("compile", files[0], *flags, "-o", folder / "float.so")
        tunefarm(*command, files[1], *flags, "-o", folder / "ours.so")
        plain, ours = Library(folder / "float.so"), Library(folder / "ours.so")
        save_inputs(folder, peer.feeds)
        resident = resident_mib(folder / "ours.so", threads, folder)
    exact, outputs = plain.run(peer.inputs), ours.run(peer.inputs)
    losses = [distance(found[0], exact[0]) for found in (outputs, peer.run())]
    rivals = {
        "ONNX Runtime": peer.bind(),
        "OpenVINO": openvino_for(files[1], peer, threads, "f32"),
        "untuned float32": plain.bind(peer.inputs, exact),
    }
    times = alternate(rivals | {"": ours.bind(peer.inputs, outputs)}, arguments.rounds, 0.01)
    speeds = {rival: statistics.median(np.divide(times[rival], times[""])) for rival in rivals}
    print(
        f"  threads={threads}: {statistics.median(times['']):.3g} ms,",
        *(f"{speed:.2f} of {rival}," for rival, speed in speeds.items()),
        f"{resident:.0f} MiB for a file of {files[1].stat().st_size / 2**20:.0f};",
        f"{losses[0]:.1e} from float32, and ONNX Runtime {losses[1]:.1e}",
        flush=True,
    )
    return speeds


def hide_avx512() -> None:
    """Starts again under the library that does so, since ONNX Runtime asks as it is imported."""
    library = BUILD / "bench/libhide_avx512.so"
    if library.name not in Path("/proc/self/maps").read_text():
        os.execve(sys.executable, sys.orig_argv, os.environ | {"LD_PRELOAD": str(library)})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    hint = f"MODEL:KIND. MODEL is a name or a file; KIND is a file, or {', '.join(QUANTISERS)}"
    parser.add_argument("cases", nargs="*", default=USUAL, help=hint)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--budget", default="60s")
    parser.add_argument("--untuned", action="store_true", help="tune nothing")
    parser.add_argument("--avx2", action="store_true", help="hide all newer instructions")
    parser.add_argument("--rounds", type=int, default=9)
    arguments = parser.parse_args()
    if arguments.avx2:
        hide_avx512()
    found = []
    for case in arguments.cases:
        print(case)
        with tempfile.TemporaryDirectory() as folder:
            files = write(case, Path(folder))
            found += [race(files, threads, arguments) for threads in arguments.threads]
    for rival in found[0]:
        speeds = [one[rival] for one in found]
        mean = statistics.geometric_mean(speeds)
        print(f"over {rival}: a geometric mean of {mean:.2f}, and at least {min(speeds):.2f}")


if __name__ == "__main__":
    main()
