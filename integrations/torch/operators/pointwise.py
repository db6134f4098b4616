"""Arithmetic, comparisons and activations. Operands take the result's type first, as in PyTorch."""

import functools
import math
from typing import Any

import torch
from tunefarm.torch.builder import Builder, Value
from tunefarm.torch.operators.table import fixed, require, translates

OF_FLOATS = """
    Acos Acosh Asin Asinh Atan Atanh Cos Cosh Erf Exp HardSwish Log Mish Reciprocal Sigmoid Sin Sinh
    Sqrt Tan Tanh
"""
COMPARISONS = {
    "eq": "Equal",
    "ge": "GreaterOrEqual",
    "gt": "Greater",
    "le": "LessOrEqual",
    "lt": "Less",
}


def direct(operator: str, builder: Builder, *operands: Any) -> Value:
    require(builder.dtype != torch.bool, "for bool")
    return builder.add(operator, *map(builder.typed, operands))


def rounded(operator: str, builder: Builder, x: Value) -> Value:
    return builder.add(operator, x) if builder.dtype.is_floating_point else x


def common_type(*operands: Any) -> torch.dtype:
    """Its rules look only at types, and at which operands have axes."""

    def stand_in(operand: Any) -> Any:
        if isinstance(operand, Value):
            return torch.empty([1] * min(operand.rank, 1), dtype=operand.dtype, device="meta")
        return operand if isinstance(operand, int | float) else 1

    return torch.result_type(*map(stand_in, operands))


def compared(operator: str, builder: Builder, a: Value, b: Any) -> Value:
    dtype = common_type(a, b)
    dtype = torch.uint8 if dtype == torch.bool else dtype
    return builder.add(operator, builder.typed(a, dtype), builder.typed(b, dtype))


def logical(operator: str, builder: Builder, *operands: Any) -> Value:
    is_bool = builder.dtype == torch.bool
    return builder.add(operator if is_bool else f"Bitwise{operator}", *map(builder.typed, operands))


for name in (*OF_FLOATS.split(), "Abs", "Neg", "Relu"):
    translates(name.lower())(functools.partial(direct, name))
for name in ("Ceil", "Floor", "Round"):
    translates(name.lower())(functools.partial(rounded, name))
for name in ("And", "Not", "Or", "Xor"):
    overloads = "bitwise_not" if name == "Not" else "bitwise_{0}.Tensor bitwise_{0}.Scalar"
    translates(f"logical_{{0}} {overloads}".format(name.lower()))(functools.partial(logical, name))
for name, comparison in COMPARISONS.items():
    translates(f"{name}.Tensor {name}.Scalar")(functools.partial(compared, comparison))
translates("maximum")(functools.partial(direct, "Max"))
translates("minimum")(functools.partial(direct, "Min"))
translates("div.Tensor div.Scalar true_divide.Tensor")(functools.partial(direct, "Div"))


@translates("ne.Tensor ne.Scalar")
def unequal(builder: Builder, a: Value, b: Any) -> Value:
    return builder.add("Not", compared("Equal", builder, a, b))


@translates("mul.Tensor mul.Scalar")
def product(builder: Builder, a: Any, b: Any) -> Value:
    operator = "And" if builder.dtype == torch.bool else "Mul"
    return builder.add(operator, builder.typed(a), builder.typed(b))


def scaled(builder: Builder, x: Any, factor: Any) -> Value:
    return builder.typed(x if factor == 1 else product(builder, x, factor))


@translates("add.Tensor add.Scalar")
def added(builder: Builder, a: Any, b: Any, alpha: Any) -> Value:
    operator = "Or" if builder.dtype == torch.bool else "Add"
    return builder.add(operator, builder.typed(a), scaled(builder, b, alpha))


@translates("sub.Tensor sub.Scalar")
def subtracted(builder: Builder, a: Any, b: Any, alpha: Any) -> Value:
    return builder.add("Sub", builder.typed(a), scaled(builder, b, alpha))


def integer_operands(builder: Builder, a: Value, b: Any) -> tuple[Value, Value]:
    """PyTorch raises an error for a divisor of 0, which a library would not."""
    is_whole = not builder.dtype.is_floating_point and builder.dtype != torch.bool
    is_positive = b > 0 if isinstance(b, int) else getattr(b, "is_positive", False)
    require(is_whole and is_positive, "but for integers by a positive constant or a size")
    return builder.typed(a), builder.typed(b)


@translates("floor_divide div.Tensor_mode div.Scalar_mode")
def quotient(builder: Builder, a: Value, b: Any, mode: str | None = "floor") -> Value:
    if mode is None:
        return direct("Div", builder, a, b)
    dividend, divisor = integer_operands(builder, a, b)
    toward_zero = builder.add("Div", dividend, divisor)
    if mode == "trunc":
        return toward_zero
    is_over = builder.add("Greater", builder.add("Mul", toward_zero, divisor), dividend)
    return builder.add("Sub", toward_zero, builder.typed(is_over))


@translates("remainder.Scalar")
def remainder(builder: Builder, a: Value, b: Any) -> Value:
    return builder.add("Mod", *integer_operands(builder, a, b))


@translates("fmod.Scalar")
def rest(builder: Builder, a: Value, b: Any) -> Value:
    return builder.add("Mod", *integer_operands(builder, a, b), fmod=1)


@translates("pow.Tensor_Scalar pow.Tensor_Tensor pow.Scalar")
def power(builder: Builder, base: Any, exponent: Any) -> Value:
    if exponent == 2:
        return product(builder, base, base)
    require(builder.dtype.is_floating_point, "for integers")
    if exponent in (0.5, -0.5):
        return direct("Sqrt", builder, base) if exponent > 0 else inverse_root(builder, base)
    return direct("Pow", builder, base, exponent)


@translates("trunc")
def truncated(builder: Builder, x: Value) -> Value:
    is_negative = builder.add("Less", x, builder.typed(0))
    return builder.add(
        "Where", is_negative, *(rounded(way, builder, x) for way in ("Ceil", "Floor"))
    )


@translates("frac")
def fraction(builder: Builder, x: Value) -> Value:
    return builder.add("Sub", x, truncated(builder, x))


@translates("sign")
def sign(builder: Builder, x: Value) -> Value:
    """That of NaN is 0."""
    sides = (builder.typed(compared(side, builder, x, 0)) for side in ("Greater", "Less"))
    return direct("Sub", builder, *sides)


def logarithm(base: int, builder: Builder, x: Value) -> Value:
    """In float64, so that those of the base's powers are whole."""
    natural = builder.add("Log", builder.typed(x, torch.float64))
    return builder.typed(builder.add("Div", natural, builder.typed(math.log(base), torch.float64)))


translates("log2")(functools.partial(logarithm, 2))
translates("log10")(functools.partial(logarithm, 10))


def close_to_zero(builder: Builder, x: Value, plain: Value, curvature: float) -> Value:
    """`plain` has lost its digits there, and two terms of its series have them all."""
    require(builder.dtype == torch.float32, "for float64")
    is_small = builder.add("Less", direct("Abs", builder, x), builder.typed(1e-4))
    series = product(builder, x, added(builder, 1, x, curvature))
    return where(builder, Value(is_small.name, torch.bool), series, plain)


@translates("log1p")
def log_of_one_more(builder: Builder, x: Value) -> Value:
    more = builder.add("Add", *(builder.typed(term, torch.float64) for term in (x, 1)))
    return close_to_zero(builder, x, builder.add("Log", more), -0.5)


@translates("expm1")
def exp_less_one(builder: Builder, x: Value) -> Value:
    raised = builder.add("Exp", builder.typed(x, torch.float64))
    return close_to_zero(
        builder, x, builder.add("Sub", raised, builder.typed(1, torch.float64)), 0.5
    )


@translates("rsqrt")
def inverse_root(builder: Builder, x: Value) -> Value:
    return builder.add("Reciprocal", direct("Sqrt", builder, x))


@translates("isnan")
def is_nan(builder: Builder, x: Value) -> Value:
    return builder.add("IsNaN", builder.typed(x, torch.float32))


@translates("isinf")
def is_infinite(builder: Builder, x: Value) -> Value:
    return builder.add("IsInf", x if x.dtype == torch.float64 else builder.typed(x, torch.float32))


@translates("where.self")
def where(builder: Builder, condition: Value, a: Any, b: Any) -> Value:
    chooser = builder.typed(condition, torch.bool)
    return builder.add("Where", chooser, builder.typed(a), builder.typed(b))


@translates("masked_fill.Scalar masked_fill.Tensor")
def masked(builder: Builder, x: Value, mask: Value, filling: Any) -> Value:
    return where(builder, mask, filling, x)


@translates("clamp clamp.Tensor hardtanh clamp_min clamp_min.Tensor")
def clamped(builder: Builder, x: Value, low: Any, high: Any = None) -> Value:
    raised = x if low is None else direct("Max", builder, x, low)
    return raised if high is None else direct("Min", builder, raised, high)


@translates("clamp_max clamp_max.Tensor")
def capped(builder: Builder, x: Value, high: Any) -> Value:
    return clamped(builder, x, None, high)


@translates("gelu")
def gelu(builder: Builder, x: Value, approximate: str) -> Value:
    return builder.add("Gelu", x, approximate=approximate)


@translates("silu")
def silu(builder: Builder, x: Value) -> Value:
    return builder.add("Mul", x, builder.add("Sigmoid", x))


@translates("hardsigmoid")
def hard_sigmoid(builder: Builder, x: Value) -> Value:
    return direct("Div", builder, clamped(builder, direct("Add", builder, x, 3), 0, 6), 6)


@translates("leaky_relu _prelu_kernel")
def leaky(builder: Builder, x: Value, slope: Any) -> Value:
    return direct("PRelu", builder, x, slope)


@translates("elu")
def elu(builder: Builder, x: Value, alpha: float, scale: float, input_scale: float) -> Value:
    require(builder.dtype == torch.float32 and input_scale == 1, "for these arguments")
    return scaled(builder, builder.add("Elu", x, alpha=float(*fixed(alpha))), scale)


@translates("_to_copy prims.convert_element_type.default")
def converted(builder: Builder, x: Value, *_: Any) -> Value:
    return builder.typed(x)
