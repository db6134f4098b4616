"""A small Llama with seeded weights, and with its cache as Optimum's or GenAI's exports have it."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import onnx

from bench.models import Net

HEADS, SHARED_HEADS, FEATURES, WORDS, POSITIONS = 6, 2, 16, 200, 400
WIDTH = HEADS * FEATURES


class Decoder:
    """`grouped` has GroupQueryAttention do what is otherwise written out."""

    def __init__(self, layers: int = 2, *, grouped: bool = False, **attention: Any) -> None:
        net = self.net = Net({})
        self.ids = net.input("input_ids", ["batch", "seq"], np.int64)
        self.mask = net.input("attention_mask", ["batch", "total"], np.int64)
        self.total = net.node("Gather", net.node("Shape", self.mask), net.constant(1, np.int64))
        angles = np.outer(np.arange(POSITIONS), 0.5 ** np.arange(FEATURES // 2))
        self.cosines, self.sines = net.constant(np.cos(angles)), net.constant(np.sin(angles))
        if not grouped:
            self.positions = net.input("position_ids", ["batch", "seq"], np.int64)
        x = net.node("Gather", net.weight(WORDS, WIDTH), self.ids)
        presents = []
        for layer in range(layers):
            parts = [net.dense(x, WIDTH, n * FEATURES) for n in (HEADS, SHARED_HEADS, SHARED_HEADS)]
            shape: list[int | str] = ["batch", SHARED_HEADS, "past", FEATURES]
            pasts = [net.input(f"past_key_values.{layer}.{k}", shape) for k in ("key", "value")]
            mixed, *both = (
                self.fused(parts, pasts, attention) if grouped else self.plain(parts, pasts)
            )
            for kind, present in zip(("key", "value"), both, strict=True):
                presents.append(self.named(present, f"present.{layer}.{kind}"))
            x = net.node("Add", x, net.dense(mixed, WIDTH, WIDTH))
            x = net.node("LayerNormalization", net.feed_forward(x, WIDTH), net.weight(WIDTH))
        self.model: onnx.ModelProto = net.model(
            self.named(net.dense(x, WIDTH, WORDS), "logits"), *presents
        )

    def named(self, x: str, name: str) -> str:
        self.net.nodes.append(onnx.helper.make_node("Identity", [x], [name]))
        return name

    def fused(self, parts: list[str], pasts: list[str], settings: dict[str, Any]) -> list[str]:
        net = self.net
        lengths = net.node("ReduceSum", self.mask, net.integers(1), keepdims=0)
        lasts, total = (
            net.node("Cast", x, to=onnx.TensorProto.INT32)
            for x in (net.node("Sub", lengths, net.integers(1)), self.total)
        )
        inputs = (*parts, *pasts, lasts, total, self.cosines, self.sines)
        heads = {"num_heads": HEADS, "kv_num_heads": SHARED_HEADS, "do_rotary": 1}
        return net.node_of(3, "com.microsoft.GroupQueryAttention", *inputs, **heads, **settings)

    def rotated(self, x: str) -> str:
        node, integers = self.net.node, self.net.integers
        cosines, sines = (
            node("Unsqueeze", node("Gather", table, self.positions), integers(1))
            for table in (self.cosines, self.sines)
        )
        low, high = self.net.node_of(2, "Split", x, axis=3)
        first = node("Sub", node("Mul", low, cosines), node("Mul", high, sines))
        second = node("Add", node("Mul", high, cosines), node("Mul", low, sines))
        return node("Concat", first, second, axis=3)

    def plain(self, parts: list[str], pasts: list[str]) -> list[str]:
        net, node, integers = self.net, self.net.node, self.net.integers
        queries, keys, values = (
            node("Transpose", node("Reshape", x, integers(0, 0, -1, FEATURES)), perm=[0, 2, 1, 3])
            for x in parts
        )
        presents = [
            node("Concat", past, fresh, axis=2)
            for past, fresh in zip(pasts, (self.rotated(keys), values), strict=True)
        ]
        repeats = integers(1, 1, HEADS // SHARED_HEADS, 1, 1)
        keys, values = (
            node(
                "Reshape",
                node("Expand", node("Unsqueeze", x, integers(2)), repeats),
                integers(0, HEADS, -1, FEATURES),
            )
            for x in presents
        )
        scale = net.constant(FEATURES**-0.25)
        keys = node("Mul", node("Transpose", keys, perm=[0, 1, 3, 2]), scale)
        scores = node("MatMul", node("Mul", self.rotated(queries), scale), keys)
        places = node("Range", net.constant(0, np.int64), self.total, net.constant(1, np.int64))
        is_seen = node("LessOrEqual", places, node("Unsqueeze", self.positions, integers(1, 3)))
        hidden = node("Where", is_seen, net.constant(0), net.constant(-np.inf))
        shares = node("Softmax", node("Add", scores, hidden))
        shares = node("Where", node("IsNaN", shares), net.constant(0), shares)
        mixed = node("Transpose", node("MatMul", shares, values), perm=[0, 2, 1, 3])
        return [node("Reshape", mixed, integers(0, 0, WIDTH)), *presents]


def greedy_tokens(session: Any, prompt: Sequence[int], **given: Any) -> Iterator[int]:
    """Drives anything that runs as ONNX Runtime's sessions do, with a new cache at each step."""
    ports = {port.name: port.shape for port in session.get_inputs()}
    names = [port.name for port in session.get_outputs()]
    pasts = {
        name: np.zeros((1, shape[1], 0, shape[3]), np.float32)
        for name, shape in ports.items()
        if name.startswith("past")
    }
    tokens, seen = list(prompt), 0
    while True:
        feeds = {
            "input_ids": np.array([tokens[seen:]]),
            "attention_mask": np.ones((1, len(tokens)), np.int64),
            "position_ids": np.arange(seen, len(tokens))[None],
            "use_cache_branch": np.array([seen > 0]),
        }
        feeds = {name: feeds[name] for name in feeds.keys() & ports.keys()} | pasts | given
        outputs = dict(zip(names, session.run(None, feeds), strict=True))
        for name in pasts:
            if seen == 0 or ".encoder." not in name:
                pasts[name] = outputs[name.replace("past_key_values", "present")]
        seen = len(tokens)
        tokens.append(int(outputs["logits"][0, -1].argmax()))
        yield tokens[-1]
