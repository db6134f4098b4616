"""Times models untuned, and tuned from an empty database, in turns with their peers."""

import argparse
import itertools
import statistics
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from bench import models
from bench.harness import TUNEFARM, Peer, alternate, error_of, ratio_text, save_inputs, tunefarm
from bench.library import Library
from bench.resident import resident_mib

SIX = ["resnet18", "resnet50", "mobilenet_v2", "vit_tiny", "minilm", "bert_base"]
TOLERANCES = {"f32": 1e-3, "bf16": 5e-2}  # As a share of the largest output.


def openvino_for(model: Path, peer: Peer, threads: int, precision: str) -> Callable[[], object]:
    """With fixed shapes, and with no copies of its tensors."""
    import openvino

    core = openvino.Core()
    network = core.read_model(model)
    network.reshape({name: list(array.shape) for name, array in peer.feeds.items()})
    settings = {
        "INFERENCE_PRECISION_HINT": precision,
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
        "ENABLE_CPU_PINNING": False,  # Or it would pin the thread that its rivals run on.
    }
    request = core.compile_model(network, "CPU", settings).create_infer_request()
    return lambda: request.infer(peer.feeds, share_inputs=True, share_outputs=True)


def time_at(
    model: Path, threads: int, dims: list[str], arguments: argparse.Namespace, folder: Path
) -> tuple[float, dict[str, float]]:
    """Prints the times of the folder's two libraries. Returns the tuned one's, and their speeds."""
    ours = {kind: Library(folder / f"{kind}.so") for kind in ("untuned", "tuned")}
    peer = Peer(model, threads, arguments.dim or models.dims_of(model))
    settings = (setting.split("=") for setting in dims)
    peer.resize({name: int(size.split("..")[-1]) for name, size in settings})
    save_inputs(folder, peer.feeds)
    outputs = {kind: library.run(peer.inputs) for kind, library in ours.items()}

    peers: dict[str, Callable[[], object]] = {"ONNX Runtime": peer.bind()}
    if not arguments.no_openvino:
        peers["OpenVINO"] = openvino_for(model, peer, threads, arguments.precision)
    others = {kind: Library(folder / f"other/{kind}.so") for kind in ours if arguments.other}
    bound = {kind: library.bind(peer.inputs, outputs[kind]) for kind, library in ours.items()}
    for kind, library in others.items():
        bound[f"the other {kind}"] = library.bind(peer.inputs, outputs[kind])
    times = alternate(peers | bound, arguments.rounds, settle=0.01)

    for name in peers:
        print(f"  {name:12} {statistics.median(times[name]):7.2f} ms")
    speeds = {}
    for kind in ours:
        print(f"  {kind:12} {statistics.median(times[kind]):7.2f} ms,", end=" ")
        for name in [*peers, f"the other {kind}"] if others else peers:
            print(f"{ratio_text(times[name], times[kind])} times {name}'s speed,", end=" ")
            rounds = zip(times[name], times[kind], strict=True)
            speeds[f"{kind} over {name}"] = statistics.median(a / b for a, b in rounds)
        error = error_of(ours[kind].run(peer.inputs), peer.run())
        print(f"within {error:.1e}")
        if not error <= TOLERANCES[arguments.precision]:
            sys.exit(f"the {kind} library's outputs are wrong")
    return statistics.median(times["tuned"]), speeds


def sums_of_tasks(job: dict[str, Any], whole_ms: float) -> dict[str, float]:
    """The job's own times for its tasks, over the library's time as this script found it."""
    if not job["model_best_ms"]:
        return {}
    alone, inside = (
        sum(task["uses"] * task[time] for task in job["tasks"]) / whole_ms
        for time in ("best_ms", "model_ms")
    )
    print(f"  its tasks add up to {inside:.2f} of that as timed in finals, and {alone:.2f} alone")
    return {"tasks in finals over their model": inside, "tasks alone over their model": alone}


def make_libraries(program: Path, model: Path, flags: list[object], budget: str, into: Path) -> Any:
    """Writes `untuned.so` and `tuned.so`, and returns the job."""
    into.mkdir(exist_ok=True)
    flags = [model, "--state", into / "state", *flags]
    tunefarm("compile", *flags, "-o", into / "untuned.so", program=program)
    job = tunefarm("tune", *flags, "-o", into / "tuned.so", "--budget", budget, program=program)
    effort = f"{job['trials']} trials in {job['seconds']:.0f} s, {job['failures']} failed"
    subject = model.stem if program == TUNEFARM else "  the other build"
    print(f"{subject}, {job['target']}, threads={job['threads']}, {effort}")
    return job


def compare(
    model: Path, threads: int, arguments: argparse.Namespace, folder: Path
) -> Iterator[dict[str, float]]:
    """Prints one model's figures, and yields its ratios at each of the sizes."""
    dims = arguments.dim or models.dims_of(model)
    flags: list[object] = ["--threads", threads, *(f"--dim={d}" for d in dims)]
    flags += ["--precision", arguments.precision, "--target", arguments.target]
    job = make_libraries(TUNEFARM, model, flags, arguments.budget, folder)
    if arguments.other:
        make_libraries(arguments.other, model, flags, arguments.budget, folder / "other")
    ranges = (setting.split("=") for setting in arguments.at)
    choices = ([f"{name}={size}" for size in sizes.split(",")] for name, sizes in ranges)
    for sizes in itertools.product(*choices):
        if sizes:
            print(f" at {' '.join(sizes)}")
        tuned_ms, speeds = time_at(model, threads, [*dims, *sizes], arguments, folder)
        yield speeds | sums_of_tasks(job, tuned_ms)
    own, theirs = (resident_mib(path, threads, folder) for path in (folder / "tuned.so", model))
    print(f"  it takes {own:.0f} MiB, {own / theirs:.2f} times ONNX Runtime's", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    names = ", ".join(models.MODELS)
    parser.add_argument("models", nargs="*", default=SIX, help=f"ONNX files, or {names}")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--budget", default="60s")
    parser.add_argument("--dim", action="append", default=[], help="as for tunefarm")
    parser.add_argument("--at", action="append", default=[], help="NAME=N,N,..., within a --dim")
    parser.add_argument(
        "--precision", default="f32", choices=TOLERANCES, help="of tunefarm and OpenVINO"
    )
    parser.add_argument("--target", default="native")
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--no-openvino", action="store_true")
    parser.add_argument("--other", type=Path, help="another build's tunefarm, as one more peer")
    arguments = parser.parse_args()
    speeds = defaultdict(list)
    for name in arguments.models:
        for threads in arguments.threads:
            with tempfile.TemporaryDirectory() as folder:
                model = models.write(name, Path(folder)) if name in models.MODELS else Path(name)
                for found in compare(model, threads, arguments, Path(folder)):
                    for pair, speed in found.items():
                        speeds[pair].append(speed)
    for pair, all_found in speeds.items():
        mean = statistics.geometric_mean(all_found)
        spread = f"from {min(all_found):.3f} to {max(all_found):.3f}"
        print(f"{pair}: a geometric mean of {mean:.3f}, {spread}")


if __name__ == "__main__":
    main()
