"""Operators that make, move and pick values."""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any

import torch
from tunefarm.torch.builder import Builder, Value
from tunefarm.torch.operators.table import fixed, require, translates
from tunefarm.torch.values import Size

END = 2**63 - 1


@translates("alias clone detach lift_fresh_copy")
def same(_: Builder, x: Value, *__: Any) -> Value:
    return x


@translates("view _unsafe_view squeeze squeeze.dim squeeze.dims")
def reshaped(builder: Builder, x: Value, *_: Any) -> Value:
    return builder.reshaped(x, builder.shape)


@translates("unsqueeze")
def unsqueezed(builder: Builder, x: Value, axis: int) -> Value:
    return builder.add("Unsqueeze", x, builder.constant([axis]))


@translates("expand")
def expanded(builder: Builder, x: Value, *_: Any) -> Value:
    return builder.expanded(x)


@translates("permute")
def permuted(builder: Builder, x: Value, order: Sequence[int]) -> Value:
    return builder.transposed(x, [axis % x.rank for axis in order])


@translates("t transpose.int")
def swapped(builder: Builder, x: Value, first: int = 0, second: int = -1) -> Value:
    order = list(range(x.rank))
    if order:
        order[first], order[second] = order[second], order[first]
    return builder.transposed(x, order)


@translates("slice.Tensor")
def sliced(builder: Builder, x: Value, axis: int, start: Size, end: Size, step: Size = 1) -> Value:
    start, end = start or 0, END if end is None else end
    if (start, step) == (0, 1) and end in (END, x.shape[axis]):
        return x
    return builder.add("Slice", x, *(builder.sizes([n]) for n in (start, end, axis, *fixed(step))))


@translates("select.int")
def selected(builder: Builder, x: Value, axis: int, index: Size) -> Value:
    return builder.add("Gather", x, builder.size(index), axis=axis)


@translates("split_with_sizes")
def split(builder: Builder, x: Value, sizes: Sequence[Size], axis: int) -> list[Value]:
    ends = itertools.pairwise(itertools.accumulate(sizes, initial=0))
    return [sliced(builder, x, axis, start, end) for start, end in ends]


@translates("split.Tensor")
def split_evenly(builder: Builder, x: Value, size: Size, axis: int) -> list[Value]:
    extent, step = fixed(x.shape[axis], size)
    require(extent > 0, "for an empty axis")
    return [sliced(builder, x, axis, start, start + step) for start in range(0, extent, step)]


@translates("unbind.int")
def unbound(builder: Builder, x: Value, axis: int) -> list[Value]:
    return [selected(builder, x, axis, index) for index in range(*fixed(x.shape[axis]))]


@translates("cat")
def joined(builder: Builder, parts: Sequence[Value], axis: int) -> Value:
    require(0 not in builder.shape, "for an empty result")
    return builder.add("Concat", *(builder.typed(x) for x in parts if 0 not in x.shape), axis=axis)


@translates("copy")
def overwritten(builder: Builder, _: Value, values: Any, __: bool) -> Value:
    return builder.expanded(builder.typed(values))


@translates("slice_scatter")
def with_slice(
    builder: Builder, x: Value, values: Value, axis: int, start: Size, end: Size, step: Size
) -> Value:
    require(step == 1 and 0 not in values.shape, "with a step, or for an empty slice")
    if values.shape == x.shape:
        return builder.typed(values)
    before = [sliced(builder, x, axis, 0, start)] if start else []
    after = [] if end in (None, END, x.shape[axis]) else [sliced(builder, x, axis, end, END)]
    return builder.add("Concat", *before, builder.typed(values), *after, axis=axis)


@translates("select_scatter")
def with_item(builder: Builder, x: Value, values: Value, axis: int, index: Size) -> Value:
    (place,) = fixed(index)
    item = unsqueezed(builder, values, axis)
    return with_slice(builder, x, item, axis, place, END if place == -1 else place + 1, 1)


@translates("repeat")
def repeated(builder: Builder, x: Value, counts: Sequence[Size]) -> Value:
    padded = builder.reshaped(x, (1,) * (len(counts) - x.rank) + x.shape)
    return builder.add("Tile", padded, builder.sizes(counts))


@translates("flip")
def flipped(builder: Builder, x: Value, axes: Sequence[int]) -> Value:
    require(x.rank > 0 and axes, "for no axes")
    starts, ends = builder.constant([-1] * len(axes)), builder.constant([-END] * len(axes))
    return builder.add("Slice", x, starts, ends, builder.constant(list(axes)), starts)


def padded(mode: str, builder: Builder, x: Value, pads: Sequence[Size], value: Any = None) -> Value:
    crops = any(isinstance(pad, int) and pad < 0 for pad in pads)
    require(mode == "constant" or not crops, "for negative padding")
    unpadded = [0] * (x.rank - len(pads) // 2)
    amounts = builder.sizes([*unpadded, *pads[-2::-2], *unpadded, *pads[::-2]])
    return builder.add(
        "Pad", x, amounts, None if value is None else builder.typed(value), mode=mode
    )


translates("constant_pad_nd")(functools.partial(padded, "constant"))
translates("reflection_pad1d reflection_pad2d")(functools.partial(padded, "reflect"))
translates("replication_pad1d replication_pad2d")(functools.partial(padded, "edge"))


def triangle(upper: int, builder: Builder, x: Value, diagonal: Size) -> Value:
    return builder.add("Trilu", x, builder.size(diagonal), upper=upper)


translates("tril")(functools.partial(triangle, 0))
translates("triu")(functools.partial(triangle, 1))


def from_start(builder: Builder, indices: Value) -> Value:
    """ONNX counts a negative index from the end. Here it is an error, so it goes out of range."""
    wide = builder.typed(indices, torch.int64)
    is_negative = builder.add("Less", wide, builder.constant(0))
    return builder.add("Where", is_negative, builder.constant(END), wide)


@translates("embedding")
def embedded(builder: Builder, table: Value, indices: Value, *_: Any) -> Value:
    return builder.add("Gather", table, from_start(builder, indices))


@translates("index_select")
def picked(builder: Builder, x: Value, axis: int, indices: Value) -> Value:
    require(x.rank > 0 and indices.rank == 1, "for a scalar")
    return builder.add("Gather", x, from_start(builder, indices), axis=axis)


@translates("gather")
def gathered(builder: Builder, x: Value, axis: int, indices: Value, _: bool) -> Value:
    require(x.rank == indices.rank > 0, "for a scalar")
    return builder.add("GatherElements", x, from_start(builder, indices), axis=axis)


@translates("scatter.src")
def scattered(builder: Builder, x: Value, axis: int, indices: Value, values: Value) -> Value:
    require(x.rank > 0 and indices.shape == values.shape, "for a scalar, or spare values")
    return builder.add("ScatterElements", x, from_start(builder, indices), values, axis=axis)


@translates("index_copy")
def with_items(builder: Builder, x: Value, axis: int, indices: Value, values: Value) -> Value:
    require(x.rank == values.rank > 0, "for a scalar")
    along = [extent if i == axis % x.rank else 1 for i, extent in enumerate(values.shape)]
    spread = builder.add("Expand", builder.reshaped(indices, along), builder.sizes(values.shape))
    return scattered(builder, x, axis, Value(spread.name, indices.dtype, values.shape), values)


@translates("index.Tensor _unsafe_index.Tensor")
def indexed(builder: Builder, x: Value, indices: Sequence[Value | None]) -> Value:
    given = {axis: index for axis, index in enumerate(indices) if index is not None}
    require(all(one.dtype in (torch.int32, torch.int64) for one in given.values()), "for a mask")
    if len(given) == 1:
        return builder.add("Gather", x, *given.values(), axis=min(given))
    # The indices' axes come where the indexed ones were if those are neighbours, and else first.
    rank = max(index.rank for index in given.values())
    place = min(given) if max(given) - min(given) + 1 == len(given) else 0
    common = builder.sizes(builder.shape[place : place + rank])
    spread = (builder.add("Expand", builder.typed(i, torch.int64), common) for i in given.values())
    points = builder.add("Concat", *(unsqueezed(builder, one, -1) for one in spread), axis=-1)
    rest = [axis for axis in range(x.rank) if axis not in given]
    found = builder.add("GatherND", builder.transposed(x, [*given, *rest]), points)
    order = [*range(rank, rank + place), *range(rank), *range(rank + place, len(builder.shape))]
    return builder.transposed(found, order)


def filled(builder: Builder, value: Any) -> Value:
    return builder.expanded(builder.typed(value))


translates("zeros zeros_like new_zeros")(lambda builder, *_: filled(builder, 0))
translates("ones ones_like new_ones")(lambda builder, *_: filled(builder, 1))
translates("scalar_tensor")(lambda builder, value, *_: filled(builder, value))
translates("full full_like fill.Scalar fill.Tensor")(lambda builder, *a: filled(builder, a[1]))
translates("new_full")(lambda builder, *arguments: filled(builder, arguments[2]))


@translates("arange.start_step")
def counted(builder: Builder, start: Any, _: Any, step: Any, *__: Any) -> Value:
    """PyTorch works in 64 bits, and has found the length already."""
    is_whole = not any(isinstance(number, float) for number in (start, step))
    require(is_whole or builder.dtype.is_floating_point, "for integers in fractional steps")
    length = builder.size(math.prod(builder.shape))
    values = builder.add("Range", builder.constant(0), length, builder.constant(1))
    values = Value(values.name, torch.int64)
    wide = torch.int64 if is_whole else torch.float64
    for operator, number, neutral in (("Mul", step, 1), ("Add", start, 0)):
        if number != neutral:
            values = builder.add(operator, builder.typed(values, wide), builder.typed(number, wide))
    return builder.typed(values)


translates("arange")(lambda builder, end, *_: counted(builder, 0, end, 1))
translates("arange.start")(lambda builder, start, end, *_: counted(builder, start, end, 1))
