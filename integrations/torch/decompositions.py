"""The operators that PyTorch rewrites for us, in terms of those that we translate."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch._decomp import get_decompositions
from torch.nn import functional
from torch.utils._pytree import tree_leaves
from tunefarm.torch.onnx_file import ELEMENTS

aten = torch.ops.aten

NAMES = """
    addcdiv addcmul baddbmm celu channel_shuffle dot glu hardshrink isneginf isposinf lerp
    linalg_vector_norm log_sigmoid_forward logit logsumexp mse_loss mv nan_to_num pixel_shuffle
    pixel_unshuffle roll rsub softplus softshrink stack threshold _weight_norm_interface
"""


def attention_of(inputs: Any, heads: int, weight: Any, bias: Any, mask: Any, kind: Any) -> Any:
    """The heads' results side by side, and their shares. A mask of kind 1 hides keys."""
    queries, keys, values = (
        functional.linear(*parts).unflatten(-1, (heads, -1)).transpose(1, 2)
        for parts in zip(inputs, weight.chunk(3), bias.chunk(3), strict=True)
    )
    scores = queries @ keys.transpose(2, 3) * (weight.shape[1] // heads) ** -0.5
    if mask is not None:
        hidden = mask[:, None, None] if kind == 1 and mask.ndim == 2 else mask
        scores = scores.masked_fill(hidden.bool(), -torch.inf)
    shares = scores.softmax(-1)
    return (shares @ values).transpose(1, 2).flatten(2), shares


def multi_head_attention(*arguments: Any) -> Any:
    """The fast path of nn.MultiheadAttention."""
    *inputs, _, heads, weight, bias, out_weight, out_bias = arguments[:9]
    optional = (None, True, True, None)
    mask, gives_shares, averages, kind = arguments[9:] + optional[len(arguments) - 9 :]
    mixed, shares = attention_of(inputs, heads, weight, bias, mask, kind)
    given = (shares.mean(1) if averages else shares) if gives_shares else None
    return functional.linear(mixed, out_weight, out_bias), given


def encoder_layer(x: Any, width: int, heads: int, *arguments: Any) -> Any:
    """The fast path of nn.TransformerEncoderLayer."""
    weight, bias, out_weight, out_bias, is_gelu, is_norm_first, epsilon = arguments[:7]
    first_norm, second_norm, widening, narrowing = (arguments[i : i + 2] for i in (7, 9, 11, 13))
    mask, kind = (*arguments[15:], None, None)[:2]

    def attend(y: Any) -> Any:
        mixed, _ = attention_of([y] * 3, heads, weight, bias, mask, kind)
        return functional.linear(mixed, out_weight, out_bias)

    def feed_forward(y: Any) -> Any:
        activation = functional.gelu if is_gelu else functional.relu
        return functional.linear(activation(functional.linear(y, *widening)), *narrowing)

    for block, norm in ((attend, first_norm), (feed_forward, second_norm)):
        if is_norm_first:
            x = x + block(functional.layer_norm(x, [width], *norm, epsilon))
        else:
            x = functional.layer_norm(x + block(x), [width], *norm, epsilon)
    return x.contiguous()


def where_it_helps(rewrite: Callable[..., Any]) -> Callable[..., Any]:
    """An operator that stays in PyTorch is faster whole."""

    def rewritten(*arguments: Any, **keywords: Any) -> Any:
        tensors = [one for one in tree_leaves(arguments) if isinstance(one, torch.Tensor)]
        is_ours = all(tensor.dtype in ELEMENTS for tensor in tensors)
        return rewrite(*arguments, **keywords) if is_ours else NotImplemented

    return rewritten


@functools.cache
def decompositions() -> dict[Any, Callable[..., Any]]:
    found = get_decompositions([getattr(aten, name) for name in NAMES.split()])
    found[aten._native_multi_head_attention.default] = multi_head_attention
    found[aten._transformer_encoder_layer_fwd.default] = encoder_layer
    return {operator: where_it_helps(rewrite) for operator, rewrite in found.items()}
