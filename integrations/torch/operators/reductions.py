"""Sums, extremes and softmaxes along axes."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import torch
from tunefarm.torch.builder import Builder, Value
from tunefarm.torch.operators.table import fixed, require, translates

Axes = Sequence[int] | int | None


def axes_of(x: Value, axes: Axes) -> list[int]:
    require(x.rank > 0 and 0 not in x.shape, "for a scalar or an empty tensor")
    listed = [axes] if isinstance(axes, int) else axes or range(x.rank)
    return sorted(axis % x.rank for axis in listed)


def over(operator: str, builder: Builder, x: Value, axes: list[int], keeps: Any) -> Value:
    return builder.add(operator, x, builder.constant(axes), keepdims=int(bool(keeps)))


def reduced(
    operator: str, builder: Builder, x: Value, axes: Axes = None, keeps: bool = False, *_: Any
) -> Value:
    require(builder.dtype != torch.bool, "for bool")
    return over(operator, builder, builder.typed(x), axes_of(x, axes), keeps)


def whole(operator: str, builder: Builder, x: Value, *_: Any) -> Value:
    return reduced(operator, builder, x)


def truth(
    operator: str, builder: Builder, x: Value, axes: Axes = None, keeps: bool = False
) -> Value:
    require(axes != [], "for no axes")
    flags = builder.typed(builder.typed(x, torch.bool), torch.uint8)
    return builder.typed(over(operator, builder, flags, axes_of(x, axes), keeps))


def position(operator: str, builder: Builder, x: Value, axis: int | None, keeps: bool) -> Value:
    require(x.dtype != torch.bool, "for bool")
    if axis is None:
        flat = builder.reshaped(x, [math.prod(x.shape)])
        return builder.reshaped(position(operator, builder, flat, 0, False), builder.shape)
    (along,) = axes_of(x, axis)
    found = builder.add(operator, x, axis=along, keepdims=int(keeps))
    if x.dtype is None or not x.dtype.is_floating_point:
        return found
    # In PyTorch the first NaN wins.
    flags = builder.typed(builder.add("IsNaN", x), torch.int32)
    has_nan = builder.typed(over("ReduceMax", builder, flags, [along], keeps), torch.bool)
    first_nan = builder.add("ArgMax", flags, axis=along, keepdims=int(keeps))
    return builder.add("Where", has_nan, first_nan, found)


def extreme(kind: str, builder: Builder, x: Value, axis: int, keeps: bool) -> list[Value]:
    value = reduced(f"Reduce{kind}", builder, x, axis, keeps)
    return [value, position(f"Arg{kind}", builder, x, axis, keeps)]


def softmax(operator: str, builder: Builder, x: Value, axis: int, _: bool) -> Value:
    return builder.add(operator, x, axis=axes_of(x, axis)[0])


for names, translator, operator in (
    ("sum.dim_IntList", reduced, "ReduceSum"),
    ("mean.dim", reduced, "ReduceMean"),
    ("prod.dim_int", reduced, "ReduceProd"),
    ("amax", reduced, "ReduceMax"),
    ("amin", reduced, "ReduceMin"),
    ("sum", whole, "ReduceSum"),
    ("mean", whole, "ReduceMean"),
    ("prod", whole, "ReduceProd"),
    ("max", whole, "ReduceMax"),
    ("min", whole, "ReduceMin"),
    ("any any.dim any.dims", truth, "ReduceMax"),
    ("all all.dim all.dims", truth, "ReduceMin"),
    ("argmax", position, "ArgMax"),
    ("argmin", position, "ArgMin"),
    ("max.dim", extreme, "Max"),
    ("min.dim", extreme, "Min"),
    ("_softmax", softmax, "Softmax"),
    ("_log_softmax", softmax, "LogSoftmax"),
):
    translates(names)(functools.partial(translator, operator))


@translates("_safe_softmax")
def safe_softmax(builder: Builder, x: Value, axis: int, _: Any) -> Value:
    """A row that is all -inf gives zeros."""
    scores, axes = builder.typed(x), axes_of(x, axis)
    largest = over("ReduceMax", builder, scores, axes, True)
    is_hidden = builder.add("Equal", largest, builder.typed(-math.inf))
    shares = builder.add("Softmax", scores, axis=axes[0])
    return builder.add("Where", is_hidden, builder.typed(0), shares)


@translates("var.correction var_mean.correction")
def variance(builder: Builder, x: Value, axes: Axes, correction: Any, keeps: bool) -> list[Value]:
    along = axes_of(x, axes)
    lost = 1 if correction is None else fixed(correction)[0]
    count = builder.typed(math.prod(x.shape[axis] for axis in along))
    freedom = builder.add("Relu", builder.add("Sub", count, builder.typed(lost)))
    mean = over("ReduceMean", builder, x, along, True)
    centred = builder.add("Sub", x, mean)
    squares = over("ReduceSum", builder, builder.add("Mul", centred, centred), along, keeps)
    return [builder.add("Div", squares, freedom), builder.reshaped(mean, builder.shape)]


@translates("std.correction")
def deviation(builder: Builder, *arguments: Any) -> Value:
    return builder.add("Sqrt", variance(builder, *arguments)[0])


@translates("cumsum")
def running_sum(builder: Builder, x: Value, axis: int, _: Any) -> Value:
    require(builder.dtype != torch.bool, "for bool")
    return builder.add("CumSum", builder.typed(x), builder.constant(axes_of(x, axis)[0]))
