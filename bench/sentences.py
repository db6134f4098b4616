"""How closely MiniLM's embeddings in bf16 follow those of ONNX Runtime in float32.

It downloads Xenova/all-MiniLM-L6-v2. The sentences are those of this project's manual.
"""

import re
import tempfile
import urllib.request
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


def cosines_in(folder: Path) -> list[float]:
    model = folder / "model.onnx"
    urllib.request.urlretrieve(f"{FILES}/onnx/model.onnx", model)
    urllib.request.urlretrieve(f"{FILES}/tokenizer.json", folder / "tokenizer.json")
    tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    dims = ("--dim=batch_size=1", f"--dim=sequence_length=1..{LONGEST}")
    tunefarm("compile", model, *dims, "--precision=bf16", "--state", folder, "-o", folder / "m.so")
    library, peer, cosines = Library(folder / "m.so"), Peer(model), []
    manual = " ".join(page.read_text() for page in sorted(BUILD.parent.glob("docs/*.md")))
    for sentence in re.findall(r"(?<=\. )[A-Z][a-z ,']{20,}\.", manual):
        ids = np.array([tokenizer.encode(sentence).ids], np.int64)
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
        peer.feeds = {name: given.get(name, np.zeros_like(ids)) for name in peer.feeds}
        ours = library.run(list(peer.feeds.values()))
        cosines.append(float(embedding(ours[0]) @ embedding(peer.run()[0])))
    return cosines


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        cosines = cosines_in(Path(folder))
    print(f"{len(cosines)} sentences: cosines of at least {min(cosines):.6f}", end=", ")
    print(f"and a median of {np.median(cosines):.6f}")


if __name__ == "__main__":
    main()
