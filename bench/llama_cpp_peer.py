"""Runs a Llama in llama.cpp, which pip builds for this machine, as its own tool makes Q4_0."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import gguf
import llama_cpp
import ml_dtypes  # noqa: F401  # It teaches NumPy bfloat16.
import numpy as np
import safetensors


def write_gguf(folder: Path, result: Path) -> None:
    """From Hugging Face's files, with no tokenizer."""
    config = json.loads((folder / "config.json").read_text())
    writer = gguf.GGUFWriter(result, "llama")
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    half = config["hidden_size"] // config["num_attention_heads"] // 2
    with safetensors.safe_open(folder / "model.safetensors", "numpy") as weights:
        for name in weights.keys():  # noqa: SIM118  # It is no dictionary.
            tensor = weights.get_tensor(name).astype(np.float32)
            if re.search("[qk]_proj", name):  # llama.cpp rotates neighbours, not halves.
                pairs = tensor.reshape(-1, 2, half, tensor.shape[1]).swapaxes(1, 2)
                tensor = pairs.reshape(tensor.shape)
            writer.add_tensor(str(names.get_name(name, [".weight"])), tensor)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


class LlamaCpp:
    def __init__(self, folder: Path, threads: int) -> None:
        plain, small = folder / "float32.gguf", folder / "q4_0.gguf"
        if not small.exists():
            write_gguf(folder, plain)
            settings = llama_cpp.llama_model_quantize_default_params()
            settings.ftype = llama_cpp.LLAMA_FTYPE_MOSTLY_Q4_0
            if llama_cpp.llama_model_quantize(bytes(plain), bytes(small), settings) != 0:
                raise RuntimeError(f"llama.cpp could not quantise {plain}")
        self.model = llama_cpp.llama_model_load_from_file(
            bytes(small), llama_cpp.llama_model_default_params()
        )
        options = llama_cpp.llama_context_default_params()
        options.n_ctx, options.n_threads, options.n_threads_batch = 1024, threads, threads
        self.context = llama_cpp.llama_init_from_model(self.model, options)

    def greedy_tokens(self, prompt: Sequence[int]) -> Iterator[int]:
        llama_cpp.llama_memory_clear(llama_cpp.llama_get_memory(self.context), False)
        words = llama_cpp.llama_vocab_n_tokens(llama_cpp.llama_model_get_vocab(self.model))
        while True:
            tokens = (llama_cpp.llama_token * len(prompt))(*prompt)
            batch = llama_cpp.llama_batch_get_one(tokens, len(prompt))
            if llama_cpp.llama_decode(self.context, batch) != 0:
                raise RuntimeError("llama.cpp could not take a step")
            logits = llama_cpp.llama_get_logits_ith(self.context, -1)
            prompt = [int(np.ctypeslib.as_array(logits, (words,)).argmax())]
            yield prompt[0]
