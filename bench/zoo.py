"""Times many kinds of model, or single layers, in turns with ONNX Runtime and OpenVINO."""

import argparse
import statistics
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import onnx

from bench import models
from bench.against_peers import SIX, TOLERANCES, openvino_for
from bench.architectures import classifiers, images, sequences
from bench.architectures.layers import LAYERS
from bench.harness import Peer, alternate, error_of, tunefarm
from bench.library import Library


@dataclass(frozen=True)
class Entry:
    model: Callable[[], onnx.ModelProto]
    open: dict[str, tuple[str, int]] = field(default_factory=dict)  # A range, and the size to time.

    def write(self, folder: Path) -> tuple[Path, list[str]]:
        """Its file, and what to give as `--dim`."""
        file = folder / "model.onnx"
        onnx.save(self.model(), file)
        ranges = [f"{name}={span}" for name, (span, _) in self.open.items()]
        return file, ranges or list(models.dims_of(file))


ZOO = {name: Entry(models.MODELS[name]) for name in SIX} | {
    "resnext50": Entry(classifiers.resnext50),
    "regnet_y_400mf": Entry(classifiers.regnet_y_400mf),
    "shufflenet_v2": Entry(classifiers.shufflenet_v2),
    "squeezenet_batch_8": Entry(partial(classifiers.squeezenet, 8, 128)),
    "densenet121": Entry(classifiers.densenet121),
    "googlenet": Entry(classifiers.googlenet),
    "efficientnet_b0": Entry(classifiers.efficientnet_b0),
    "mobilenet_v3_open_batch": Entry(
        partial(classifiers.mobilenet_v3, "n", 96), {"n": ("1..8", 8)}
    ),
    "convnext_tiny": Entry(classifiers.convnext_tiny),
    "swin_tiny": Entry(classifiers.swin_tiny),
    "mlp_mixer_s32": Entry(classifiers.mlp_mixer_s32),
    "resnet_3d_18": Entry(classifiers.resnet_3d_18),
    "unet": Entry(partial(images.unet, 512, 512)),
    "unet_open": Entry(partial(images.unet, "h", "w"), dict.fromkeys("hw", ("64..512", 512))),
    "unet_3d": Entry(partial(images.unet, 32, 32, 32)),
    "deeplab_v3": Entry(images.deeplab_v3),
    "yolo_v8n": Entry(images.yolo_v8n),
    "espcn": Entry(images.espcn),
    "edsr": Entry(images.edsr),
    "dcgan_batch_8": Entry(images.dcgan),
    "style_transfer": Entry(images.style_transfer),
    "whisper_tiny_encoder": Entry(sequences.whisper_tiny_encoder),
    "wav2vec2": Entry(sequences.wav2vec2),
    "quartznet_open": Entry(partial(sequences.quartznet_5x5, "t"), {"t": ("64..1024", 400)}),
    "hifi_gan_v2": Entry(sequences.hifi_gan_v2),
    "distil_gpt2": Entry(sequences.distil_gpt2),
    "mlp": Entry(partial(sequences.perceptron, 1, 784, 256, 128, 10)),
    "dlrm_top_batch_8": Entry(partial(sequences.perceptron, 8, 479, 1024, 1024, 512, 256, 1)),
}
ENTRIES = ZOO | {name: Entry(model) for name, model in LAYERS.items()}


def speeds_of(
    entry: Entry, threads: int, arguments: argparse.Namespace, folder: Path
) -> tuple[float, dict[str, float]]:
    """The last library's time, and each one's speed over each peer's."""
    model, dims = entry.write(folder)
    flags = [model, "--threads", threads, "--state", folder / "state"]
    flags += [f"--dim={dim}" for dim in dims]
    commands = {"untuned": ["compile"], "tuned": ["tune", "--budget", arguments.budget]}
    libraries = {}
    for kind in ["untuned"] if arguments.untuned else commands:
        tunefarm(*commands[kind], *flags, "-o", folder / f"{kind}.so")
        libraries[kind] = Library(folder / f"{kind}.so")

    peer = Peer(model, threads, dims)
    peer.resize({name: size for name, (_, size) in entry.open.items()})
    peers = {"ONNX Runtime": peer.bind(), "OpenVINO": openvino_for(model, peer, threads, "f32")}
    outputs = {kind: library.run(peer.inputs) for kind, library in libraries.items()}
    for kind, output in outputs.items():
        if not error_of(output, peer.run()) <= TOLERANCES["f32"]:
            sys.exit(f"the {kind} library's outputs are wrong")
    ours = {kind: library.bind(peer.inputs, outputs[kind]) for kind, library in libraries.items()}
    times = alternate(peers | ours, arguments.rounds, settle=0.01)
    return statistics.median(times[kind]), {
        f"{kind} over {name}": statistics.median(
            theirs / own for theirs, own in zip(times[name], times[kind], strict=True)
        )
        for kind in ours
        for name in peers
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=", ".join(ENTRIES))
    parser.add_argument("--layers", action="store_true", help="in place of the models")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--budget", default="60s")
    parser.add_argument("--untuned", action="store_true", help="tune nothing")
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(ENTRIES):
        parser.error(f"there is no {min(unknown)}")
    columns: dict[str, list[float]] = defaultdict(list)
    for name in arguments.names or (LAYERS if arguments.layers else ZOO):
        for threads in arguments.threads:
            with tempfile.TemporaryDirectory() as folder:
                ms, speeds = speeds_of(ENTRIES[name], threads, arguments, Path(folder))
            if not columns:
                print(f"{'':24}threads {'ms':>8}  {'  '.join(speeds)}")
            cells = (f"{speed:{len(column)}.2f}" for column, speed in speeds.items())
            print(f"{name:24}{threads:7} {ms:8.3g}  {'  '.join(cells)}", flush=True)
            for column, speed in speeds.items():
                columns[column].append(speed)
    summaries: dict[str, Callable[[list[float]], float]] = {
        "geometric mean": statistics.geometric_mean,
        "least": min,
    }
    for title, summary in summaries.items():
        cells = (f"{summary(found):{len(column)}.2f}" for column, found in columns.items())
        print(f"{title:40}  {'  '.join(cells)}")


if __name__ == "__main__":
    main()
