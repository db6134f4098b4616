"""Products, convolutions, attention, normalisations and pooling."""

from collections.abc import Sequence
from typing import Any

import torch
from tunefarm.torch.builder import Builder, Value
from tunefarm.torch.operators.pointwise import scaled
from tunefarm.torch.operators.table import fixed, require, translates

Ints = Sequence[int]


def unflattened(x: Value, kept: int) -> Value:
    """PyTorch merges leading axes for a product. Without that, it fuses with its neighbours."""
    source = x.source
    is_merged = source and source.rank > x.rank and source.shape[-kept:] == x.shape[-kept:]
    return source if source and is_merged and 0 not in x.shape else x


@translates("addmm")
def dense(builder: Builder, bias: Value | None, a: Value, b: Value, beta: Any, alpha: Any) -> Value:
    rows = unflattened(a, 1) if bias is None or bias.rank <= 1 else a
    result = scaled(builder, Value(builder.add("MatMul", rows, b).name, builder.dtype), alpha)
    if bias is not None and beta != 0:
        result = builder.add("Add", result, scaled(builder, bias, beta))
    shape = (*rows.shape[:-1], b.shape[1])
    return builder.reshaped(Value(result.name, builder.dtype, shape), builder.shape)


translates("mm")(lambda builder, a, b: dense(builder, None, a, b, 0, 1))


@translates("bmm")
def batched(builder: Builder, a: Value, b: Value) -> Value:
    if unflattened(a, 2).shape[:-2] == unflattened(b, 2).shape[:-2]:
        a, b = unflattened(a, 2), unflattened(b, 2)
    result = Value(builder.add("MatMul", a, b).name, builder.dtype, (*a.shape[:-1], b.shape[-1]))
    return builder.reshaped(result, builder.shape)


def per_axis(numbers: Ints, count: int) -> list[int]:
    return fixed(*numbers) * (count // len(numbers))


@translates("convolution")
def convolved(builder: Builder, x: Value, weight: Value, bias: Value | None, *more: Any) -> Value:
    require(builder.dtype.is_floating_point, "for integers")
    strides, pads, dilations, is_transposed, extra, groups = more
    count = x.rank - 2
    window: dict[str, Any] = {
        "strides": per_axis(strides, count),
        "pads": per_axis(pads, count) * 2,
        "dilations": per_axis(dilations, count),
        "group": fixed(groups)[0],
    }
    if is_transposed:
        window["output_padding"] = per_axis(extra, count)
    return builder.add("ConvTranspose" if is_transposed else "Conv", x, weight, bias, **window)


@translates("_scaled_dot_product_flash_attention_for_cpu")
def attended(builder: Builder, queries: Value, keys: Value, values: Value, *more: Any) -> Value:
    dropout, is_causal, mask, scale = more
    require(dropout == 0 and builder.dtype == torch.float32, "with dropout, or for float64")
    require(scale is None or fixed(scale)[0] > 0, "for a scale that is not positive")
    fixed(*(x.shape[axis] for x in (queries, keys, values) for axis in (1, 3)))
    scaling = {} if scale is None else {"scale": float(scale)}
    return builder.add(
        "Attention", queries, keys, values, mask, is_causal=int(is_causal), **scaling
    )


def affine(builder: Builder, weight: Value | None, bias: Value | None, shape: Ints) -> list[Value]:
    """A normalisation's scale and shift, which ONNX needs even where they change nothing."""
    return [
        builder.typed(given)
        if given
        else builder.add("Expand", builder.typed(neutral), builder.sizes(shape))
        for given, neutral in ((weight, 1), (bias, 0))
    ]


@translates("native_layer_norm")
def layer_norm(
    builder: Builder, x: Value, shape: Ints, weight: Any, bias: Any, small: float
) -> Any:
    require(builder.dtype == torch.float32, "for float64")
    scale, shift = affine(builder, weight, bias, shape)
    return builder.add(
        "LayerNormalization", x, scale, shift, axis=-len(shape), epsilon=float(small)
    )


@translates("native_group_norm")
def group_norm(builder: Builder, x: Value, weight: Any, bias: Any, *more: Any) -> Value:
    require(builder.dtype == torch.float32, "for float64")
    *_, groups, small = more
    scale, shift = affine(builder, weight, bias, x.shape[1:2])
    return builder.add(
        "GroupNormalization", x, scale, shift, num_groups=groups, epsilon=float(small)
    )


@translates("_native_batch_norm_legit_no_training")
def batch_norm(builder: Builder, x: Value, weight: Any, bias: Any, *more: Any) -> Value:
    require(builder.dtype == torch.float32, "for float64")
    mean, variance, _, small = more
    scale, shift = affine(builder, weight, bias, x.shape[1:2])
    return builder.add("BatchNormalization", x, scale, shift, mean, variance, epsilon=float(small))


@translates("_native_batch_norm_legit.no_stats")
def instance_norm(builder: Builder, x: Value, weight: Any, bias: Any, *more: Any) -> Value:
    """PyTorch writes one as a batch norm of a single image."""
    is_training, _, small = more
    require(is_training and x.rank > 2 and x.shape[0] == 1, "for a batch")
    return group_norm(builder, x, weight, bias, *fixed(x.shape[1]), small)


@translates("grid_sampler_2d")
def sampled(
    builder: Builder, x: Value, grid: Value, mode: int, padding: int, aligns: bool
) -> Value:
    require(builder.dtype == torch.float32 and mode == 0, "but for bilinear float32")
    outside = ("zeros", "border", "reflection")[padding]
    return builder.add("GridSample", x, grid, padding_mode=outside, align_corners=int(aligns))


def window_of(x: Value, size: Ints, strides: Ints, pads: Ints, rounds_up: bool) -> dict[str, Any]:
    require(x.rank == 4 and x.dtype == torch.float32, "but for a batch of float32 images")
    return {
        "kernel_shape": per_axis(size, 2),
        "strides": per_axis(strides or size, 2),
        "pads": per_axis(pads, 2) * 2,
        "ceil_mode": int(rounds_up),
    }


@translates("max_pool2d_with_indices")
def max_pooled(builder: Builder, x: Value, size: Ints, strides: Ints, *more: Any) -> Value:
    pads, dilations, rounds_up = more
    window = window_of(x, size, strides, pads, rounds_up)
    return builder.add("MaxPool", x, dilations=per_axis(dilations, 2), **window)


@translates("avg_pool2d")
def mean_pooled(builder: Builder, x: Value, size: Ints, strides: Ints, *more: Any) -> Value:
    pads, rounds_up, counts_padding, divisor = more
    require(divisor is None, "with a divisor")
    window = window_of(x, size, strides, pads, rounds_up)
    return builder.add("AveragePool", x, count_include_pad=int(counts_padding), **window)


@translates("_adaptive_avg_pool2d")
def pooled_to(builder: Builder, x: Value, shape: Ints) -> Value:
    steps = list(map(divmod, fixed(*x.shape[-2:]), fixed(*shape)))
    require(not any(rest for _, rest in steps), "for windows that overlap")
    size = [step for step, _ in steps]
    return builder.add("AveragePool", x, **window_of(x, size, size, [0], False))
