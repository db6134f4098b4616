"""Answers a question with SmolLM2, or another model that marks its turns in the same way.

optimum-cli export onnx --model HuggingFaceTB/SmolLM2-135M-Instruct FOLDER
./dev example chat FOLDER "What is the capital of France?"
"""

import argparse
from pathlib import Path

from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

import tunefarm


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("question")
    arguments = parser.parse_args()
    model = tunefarm.compile(arguments.folder / "model.onnx")
    tokenizer = Tokenizer.from_file(str(arguments.folder / "tokenizer.json"))
    turns = f"<|im_start|>user\n{arguments.question}<|im_end|>\n<|im_start|>assistant\n"
    text = DecodeStream(skip_special_tokens=True)
    model.generate(
        tokenizer.encode(turns).ids,
        200,
        stop=tokenizer.token_to_id("<|im_end|>"),
        on_token=lambda token: print(text.step(tokenizer, token) or "", end="", flush=True),
    )
    print()


if __name__ == "__main__":
    main()
