"""How closely MiniLM's embeddings in bf16, and from its quantised file, follow those in float32.

It downloads Xenova/all-MiniLM-L6-v2. The sentences are those of this project's manual.
"""

import re
import tempfile
import urllib.request
from collections import defaultdict
from pathlib import Path

import numpy as np
import tokenizers

from bench.harness import BUILD, Peer, tunefarm
from bench.library import Array, Library

FILES = "https://huggingface.co/Xenova/all-MiniLM-L6-v2/resolve/main"
LONGEST = 128


def embedding(tokens: Array) -> Array:
    """The mean over the tokens, at a length of 1."""
    mean = tokens[0].mean(axis=0, dtype=np.float64)
    return np.asarray(mean / np.linalg.norm(mean))


def cosines_in(folder: Path) -> dict[str, list[float]]:
    for name in ("onnx/model.onnx", "onnx/model_quantized.onnx", "tokenizer.json"):
        urllib.request.urlretrieve(f"{FILES}/{name}", folder / Path(name).name)
    tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    model, quantised = folder / "model.onnx", folder / "model_quantized.onnx"
    flags = ("--dim=batch_size=1", f"--dim=sequence_length=1..{LONGEST}", "--state", folder)
    builds: dict[str, list[object]] = {"quantised": [quantised]}
    if "avx512_bf16" in Path("/proc/cpuinfo").read_text():
        builds["bf16"] = [model, "--precision=bf16"]
    libraries = {}
    for kind, source in builds.items():
        tunefarm("compile", *source, *flags, "-o", folder / f"{kind}.so")
        libraries[kind] = Library(folder / f"{kind}.so")
    peer, rival = Peer(model), Peer(quantised)
    cosines = defaultdict(list)
    manual = " ".join(page.read_text() for page in sorted(BUILD.parent.glob("docs/*.md")))
    for sentence in re.findall(r"(?<=\. )[A-Z][a-z ,']{20,}\.", manual):
        ids = np.array([tokenizer.encode(sentence).ids], np.int64)
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
        peer.feeds = rival.feeds = {
            name: given.get(name, np.zeros_like(ids)) for name in peer.feeds
        }
        exact = embedding(peer.run()[0])
        found = {kind: ours.run(list(peer.feeds.values())) for kind, ours in libraries.items()}
        for kind, outputs in (found | {"ONNX Runtime, quantised": rival.run()}).items():
            cosines[kind].append(float(embedding(outputs[0]) @ exact))
    return cosines


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for kind, cosines in cosines_in(Path(folder)).items():
            print(
                f"{kind}, {len(cosines)} sentences: cosines of at least {min(cosines):.6f}", end=""
            )
            print(f", and a median of {np.median(cosines):.6f}")


if __name__ == "__main__":
    main()
