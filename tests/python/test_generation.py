"""Decoders, their caches, and the loop that generates with them."""

import collections
import itertools

import numpy as np
import pytest

import tunefarm
from bench.architectures.decoder import FEATURES, POSITIONS, SHARED_HEADS, Decoder, greedy_tokens
from bench.harness import Peer
from bench.models import Net

PROMPT = [5, 17, 101, 3, 44, 9, 150]


def compiled(workspace, model, **settings):
    return tunefarm.compile(model, state=workspace.state, progress=False, **settings)


def peer_tokens(workspace, model, prompt, count):
    session = Peer(workspace.save(model)).session
    return list(itertools.islice(greedy_tokens(session, prompt), count))


@pytest.mark.parametrize(
    "kind", [{}, {"grouped": True}, {"grouped": True, "local_window_size": 20, "softcap": 5.0}]
)
def test_one_library_takes_prompts_and_steps_as_onnx_runtime_does(workspace, kind):
    model = Decoder(**kind).model
    ours = compiled(workspace, model)
    for prompt, count in [(PROMPT, 270), ([8], 5), (PROMPT * 20, 5)]:  # A cache moves as it grows.
        assert ours.generate(prompt, count) == peer_tokens(workspace, model, prompt, count)
    by_hand = itertools.islice(greedy_tokens(ours, PROMPT), 9)
    assert list(by_hand) == ours.generate(PROMPT, 9)
    with pytest.raises(tunefarm.InputError, match=f"{POSITIONS}"):
        ours.generate(PROMPT, POSITIONS)


@pytest.mark.gpu
def test_a_gpu_generates_the_same_tokens(workspace, open_gpu):
    model = Decoder(1).model
    ours = compiled(workspace, model, target="cuda:sm_80")
    assert ours.generate(PROMPT, 4) == peer_tokens(workspace, model, PROMPT, 4)


def test_a_present_that_shares_memory_with_its_past_gets_only_what_is_new(workspace):
    ours = compiled(workspace, Decoder(1).model)
    pasts = {
        port.name: ours.get_inputs()[port.past].name
        for port in ours.get_outputs()
        if port.past is not None
    }
    assert pasts == {f"present.0.{k}": f"past_key_values.0.{k}" for k in ("key", "value")}
    rooms = {name: np.full((1, SHARED_HEADS, 12, FEATURES), np.nan, np.float32) for name in pasts}
    for seen, total in [(0, 4), (4, 5), (5, 7)]:
        feeds = {
            "input_ids": np.array([PROMPT[seen:total]]),
            "attention_mask": np.ones((1, total), np.int64),
            "position_ids": np.arange(seen, total)[None],
        } | {pasts[name]: room[:, :, :seen] for name, room in rooms.items()}
        apart = ours.run(None, feeds)
        shared = ours.run(None, feeds, out={name: x[:, :, :total] for name, x in rooms.items()})
        for actual, expected in zip(shared, apart, strict=True):
            np.testing.assert_array_equal(actual, expected)
        assert all(np.isnan(room[:, :, total:]).all() for room in rooms.values())


@pytest.fixture
def counter(workspace):
    """A decoder with no cache. Of the last token + 1, + 2, + 3 and + 4 each is half as likely."""
    net = Net({})
    rows = [np.roll([*np.log([8, 4, 2, 1]), *[-np.inf] * 6], token + 1) for token in range(10)]
    ids = net.input("input_ids", [1, "seq"], np.int64)
    return compiled(workspace, net.model(net.node("Gather", net.constant(rows), ids)))


def test_generation_streams_and_ends_at_a_stop_token_or_when_told(counter):
    assert counter.generate([7, 2], 4) == [3, 4, 5, 6]
    assert counter.generate(np.array([[2]]), 9, stop=[9, 5]) == [3, 4, 5]
    assert counter.generate([2], 0) == []
    heard = []
    assert counter.generate([2], 9, on_token=heard.append, stop=4) == heard == [3, 4]
    assert counter.generate([2], 9, on_token=lambda token: token < 5) == [3, 4, 5]
    with pytest.raises(ZeroDivisionError):
        counter.generate([2], 9, on_token=lambda token: 1 / (token - 4))


@pytest.mark.parametrize(
    ("settings", "odds"),
    [
        ({"temperature": 1}, [8, 4, 2, 1]),
        ({"temperature": 0.5}, [64, 16, 4, 1]),
        ({"temperature": 1, "top_k": 2}, [2, 1]),
        ({"temperature": 1, "top_p": 0.85}, [4, 2, 1]),
    ],
)
def test_samples_have_the_odds_that_the_settings_ask_for(counter, settings, odds):
    tokens = counter.generate([0], 3000, seed=1, **settings)
    counts = collections.Counter(np.diff(tokens) % 10)
    assert sorted(counts) == list(range(1, len(odds) + 1))
    shares = [counts[step] / len(tokens) for step in sorted(counts)]
    np.testing.assert_allclose(shares, np.divide(odds, sum(odds)), atol=0.03)
    assert counter.generate([0], 50, seed=1, **settings) == tokens[:50]
    assert counter.generate([0], 50, seed=2, **settings) != tokens[:50]


@pytest.mark.parametrize(
    ("tokens", "settings", "complaint"),
    [
        ([], {}, "at least one token"),
        ("hello", {}, "a tokenizer makes that"),
        ([10], {}, "holds the index 10"),
        ([1], {"temperature": -1}, "must be 0 or more"),
        ([1], {"top_p": 0}, "must be above 0"),
        ([1], {"inputs": {"image": np.ones(1)}}, "no input 'image'"),
    ],
)
def test_a_bad_request_is_refused_and_leaves_the_model_usable(counter, tokens, settings, complaint):
    with pytest.raises(tunefarm.InputError, match=complaint):
        counter.generate(tokens, 3, **settings)
    assert counter.generate([1], 1) == [2]
