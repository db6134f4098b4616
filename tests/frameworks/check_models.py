"""Published models, through the libraries that people run them with."""

import logging

import numpy as np
import onnxruntime
import pytest
import timm
import torch
from optimum.exporters.onnx import onnx_export_from_model
from optimum.onnxruntime import ORTModelForFeatureExtraction, ORTModelForSeq2SeqLM
from sentence_transformers import SentenceTransformer
from transformers import AutoModel, AutoTokenizer, BartConfig, BartForConditionalGeneration

import tunefarm.onnxruntime

ENCODER, AS_ONNX = "sentence-transformers/all-MiniLM-L6-v2", "Xenova/all-MiniLM-L6-v2"
BATCHES = [
    ["One."],
    ["A cat sat.", "The farm stores every trial that it times."],
    ["a b " * 60] * 3,
]


@pytest.fixture
def _wholly_compiled(caplog):
    torch.compiler.reset()
    with caplog.at_level(logging.INFO, "tunefarm.torch"), torch.no_grad():
        yield
    ours = [one for one in caplog.get_records("call") if one.name == "tunefarm.torch"]
    assert [one.getMessage().split()[0] for one in ours] == ["compiled"] * 2, caplog.text


@pytest.fixture
def provider(capfd):
    onnxruntime.set_default_logger_severity(1)
    yield tunefarm.onnxruntime.register()
    onnxruntime.set_default_logger_severity(2)


def assert_all_taken(log):
    assert "it takes" in log
    assert "is left out" not in log


@pytest.mark.usefixtures("_wholly_compiled")
def test_a_hugging_face_encoder_matches_eager_mode():
    model, tokenizer = AutoModel.from_pretrained(ENCODER), AutoTokenizer.from_pretrained(ENCODER)
    ours = torch.compile(model, backend="tunefarm")
    for batch in BATCHES:
        tokens = tokenizer(batch, padding=True, return_tensors="pt")
        torch.testing.assert_close(dict(ours(**tokens)), dict(model(**tokens)), rtol=0, atol=1e-4)


@pytest.mark.usefixtures("_wholly_compiled")
def test_a_timm_model_matches_eager_mode():
    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    ours = torch.compile(model, backend="tunefarm")
    for batch in (1, 2, 3):
        images = torch.randn(batch, 3, 224, 224)
        torch.testing.assert_close(ours(images), model(images), rtol=0, atol=1e-3)


def test_optimum_gives_the_same_states(provider, capfd):
    ours, theirs = (
        ORTModelForFeatureExtraction.from_pretrained(
            AS_ONNX, subfolder="onnx", file_name="model.onnx", provider=name
        )
        for name in (provider, "CPUExecutionProvider")
    )
    assert_all_taken(capfd.readouterr().err)
    tokenizer = AutoTokenizer.from_pretrained(ENCODER)
    for batch in BATCHES:
        tokens = tokenizer(batch, padding=True, return_tensors="pt")
        torch.testing.assert_close(ours(**tokens)[0], theirs(**tokens)[0], rtol=0, atol=1e-4)
    assert ours.session.get_providers()[0] == provider


def test_optimum_generates_the_same_from_a_merged_decoder(provider, capfd, tmp_path):
    sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 32}
    sides = {f"{side}_{name}": sizes[name] for side in ("encoder", "decoder") for name in sizes}
    model = BartForConditionalGeneration(BartConfig(vocab_size=100, d_model=32, **sides)).eval()
    onnx_export_from_model(model, tmp_path, task="text2text-generation-with-past")
    tokens = torch.randint(3, 90, (2, 7))
    ours, theirs = (
        ORTModelForSeq2SeqLM.from_pretrained(tmp_path, provider=name, use_merged=True).generate(
            input_ids=tokens,
            attention_mask=tokens**0,
            min_new_tokens=6,
            max_new_tokens=6,
            output_logits=True,
            return_dict_in_generate=True,
        )
        for name in (provider, "CPUExecutionProvider")
    )
    torch.testing.assert_close(ours.logits, theirs.logits, rtol=0, atol=1e-4)
    assert capfd.readouterr().err.count("decoder_model_merged.onnx is compiled") >= 2


def test_sentence_transformers_give_the_same_embeddings(provider, capfd):
    ours, theirs = (
        SentenceTransformer(
            AS_ONNX, backend="onnx", model_kwargs={"provider": name, "file_name": "onnx/model.onnx"}
        )
        for name in (provider, "CPUExecutionProvider")
    )
    assert_all_taken(capfd.readouterr().err)
    for batch in BATCHES:
        np.testing.assert_allclose(ours.encode(batch), theirs.encode(batch), atol=1e-5)
    assert ours[0].auto_model.session.get_providers()[0] == provider
