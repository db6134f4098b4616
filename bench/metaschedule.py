"""TVM's MetaSchedule as a peer, with the set-up that its documentation advises for a CPU."""

import json
import os
import shutil
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import onnx
import onnxruntime

from bench.library import Array

TRIALS_FOR_A_TASK = 256
SECONDS_OF_A_FAILED_TRIAL = 1e10  # What it records in place of a time.


def with_norms_folded(model: Path, folder: Path) -> onnx.ModelProto:
    """As PyTorch would export it. TVM would spend trials on batch normalisation's arithmetic."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(folder / "folded.onnx")
    onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    folded = onnx.load(folder / "folded.onnx")
    (folder / "folded.onnx").unlink()
    return folded


def count_trials(folder: Path) -> int:
    """Refuses a run that mostly failed, as on a slow machine: beating that would mean nothing."""
    lines = (folder / "database_tuning_record.json").read_text().splitlines()
    times = [json.loads(line)[1][1] for line in lines]
    failed = sum(min(seconds) >= SECONDS_OF_A_FAILED_TRIAL for seconds in times)
    if 2 * failed >= len(times):
        sys.exit(f"{failed} of TVM's {len(times)} trials failed; its logs are in {folder}")
    return len(times)


class MetaSchedule:
    """A model tuned by TVM. Its database stays in `cache`, and is not tuned again."""

    def __init__(self, model: Path, threads: int, trials: int, cache: Path) -> None:
        os.environ["TVM_NUM_THREADS"] = str(threads)
        os.environ.pop("TVM_BIND_THREADS", None)
        cores = os.sched_getaffinity(0)  # Its tuning may pin this thread.
        import tvm
        from tvm import relax
        from tvm.relax.frontend.onnx import from_onnx

        cpu = tvm.target.codegen.llvm_get_system_cpu()
        target = tvm.target.Target({"kind": "llvm", "mcpu": cpu, "num-cores": threads})
        folder = cache / f"{model.stem}-{cpu}-{threads}-{trials}"
        effort = folder / "effort.json"
        if not effort.exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
        network = from_onnx(with_norms_folded(model, folder), keep_params_in_input=True)
        network, weights = relax.frontend.detach_params(network)

        def pipeline(count: int) -> Any:
            return relax.get_pipeline(
                "static_shape_tuning",
                total_trials=count,
                target=target,
                work_dir=str(folder),
                cpu_weight_prepack=True,
                max_trials_per_task=min(trials, TRIALS_FOR_A_TASK),
            )

        if not effort.exists():
            started = time.monotonic()
            pipeline(trials)(network)
            seconds = time.monotonic() - started
            effort.write_text(json.dumps([seconds, count_trials(folder)]))
        self.seconds, self.trials = json.loads(effort.read_text())
        os.sched_setaffinity(0, cores)
        os.environ["TVM_BIND_THREADS"] = "0"  # Or it would pin the thread that its rivals run on.
        self.tensor = tvm.runtime.tensor
        machine = relax.VirtualMachine(tvm.compile(pipeline(0)(network), target=target), tvm.cpu())
        self.packed = machine["main_transform_params"](weights["main"])
        self.main = machine["main"]

    def feed(self, inputs: Sequence[Array]) -> None:
        self.arguments = [*map(self.tensor, inputs), *self.packed]

    def run(self) -> Any:
        return self.main(*self.arguments)
