"""Each translated operator on PyTorch's own samples for it, against eager mode."""

import itertools
import logging
import random

import pytest
import torch
from functorch.compile import aot_function
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_flatten, tree_unflatten

from tunefarm.torch.compiler import compile_pure
from tunefarm.torch.decompositions import decompositions
from tunefarm.torch.options import options_of

OF_FLOATS = """
    acos acosh addcdiv addmm asin asinh atan atanh baddbmm bmm cos cosh dot erf exp lerp
    linalg.vector_norm log log_softmax matmul mean mv nan_to_num pow reciprocal round sin sinh
    softmax std tan var var_mean torch.ops.aten._safe_softmax.default adaptive_avg_pool2d
    avg_pool2d batch_norm celu conv1d conv2d conv3d conv_transpose1d conv_transpose2d elu
    embedding gelu glu group_norm hardshrink hardsigmoid hardswish hardtanh interpolate layer_norm
    leaky_relu linear logsigmoid max_pool2d mish normalize pad pixel_shuffle pixel_unshuffle prelu
    relu6 rms_norm scaled_dot_product_attention selu silu softplus softshrink threshold
    expm1 frac grid_sample instance_norm log10 log1p log2 logit logsumexp mse_loss
"""
OF_ALL = """
    __getitem__ abs add all amax amin any arange argmax argmin bitwise_and bitwise_not bitwise_or
    bitwise_xor cat ceil clamp clamp_max clamp_min cumsum div eq expand flip floor floor_divide
    full_like gather ge index_select isinf isnan logical_and logical_not logical_xor lt
    masked_fill max maximum min minimum mul ne neg new_full permute relu remainder repeat reshape
    roll rsqrt rsub select select_scatter sigmoid slice_scatter split split_with_sizes sqrt
    squeeze stack sub sum t tanh transpose tril triu trunc unbind unsqueeze where zeros_like
    fmod index_copy isneginf isposinf prod scatter sign
"""
SAMPLES = 8


def cases():
    for info in op_db:
        name = info.name.removeprefix("nn.functional.")
        for dtype in (torch.float32, torch.int64, torch.bool):
            is_listed = name in OF_ALL.split() or (
                name in OF_FLOATS.split() and dtype == torch.float32
            )
            if is_listed and dtype in info.supported_dtypes("cpu"):
                yield pytest.param(info, dtype, id=f"{info.full_name}-{dtype}")


def with_specials(tensor):
    """NaN and the infinities, among the first values of a copy."""
    if not (isinstance(tensor, torch.Tensor) and tensor.is_floating_point()):
        return tensor
    copy = tensor.clone(memory_format=torch.contiguous_format)
    specials = torch.tensor([1.5, torch.nan, -torch.inf, 0.0, torch.inf])[: copy.numel()]
    copy.view(-1)[: len(specials)] = specials
    return copy


def calls_of(info, dtype):
    torch.manual_seed(0)
    samples = list(itertools.islice(info.sample_inputs("cpu", dtype), 200))
    samples = [one for one in samples if not one.kwargs.get("dropout_p")]
    samples = [one for one in samples if "max_norm" not in one.kwargs]
    chosen = random.Random(0).sample(samples, min(len(samples), SAMPLES))
    calls = [(one.input, one.args, one.kwargs) for one in chosen]
    # In these, whether an infinity becomes NaN hangs on the order of a sum.
    is_loose = any(
        word in info.name for word in ("attention", "conv", "interp", "_mean", "_norm", "grid")
    )
    if dtype.is_floating_point and not is_loose:
        calls += [(with_specials(first), *rest) for first, *rest in calls[:3]]
    return calls


@pytest.mark.parametrize(("info", "dtype"), list(cases()))
def test_an_operator_matches_eager_mode(info, dtype, caplog):
    leaves, structure = tree_flatten(calls_of(info, dtype))
    places = [i for i, leaf in enumerate(leaves) if isinstance(leaf, torch.Tensor)]

    def call_all(*tensors):
        given = dict(zip(places, tensors, strict=True))
        calls = tree_unflatten([given.get(i, leaf) for i, leaf in enumerate(leaves)], structure)
        results = tree_flatten([info.op(first, *more, **named) for first, more, named in calls])[0]
        return [result.clone() for result in results]  # A view alone would stay in PyTorch.

    options = options_of({"freeze": False, "threads": 1}, None)
    compiled = aot_function(
        call_all,
        lambda graph, inputs: compile_pure(graph, inputs, options=options),
        decompositions=decompositions(),
    )
    with torch.no_grad(), caplog.at_level(logging.INFO, "tunefarm.torch"):
        expected = call_all(*(leaves[i].clone() for i in places))
        try:
            actual = compiled(*(leaves[i].clone() for i in places))
        except torch._subclasses.fake_tensor.DynamicOutputShapeException:
            pytest.skip("PyTorch cannot trace these samples")
    torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-3, equal_nan=True)
    assert "a call runs in PyTorch" not in caplog.text
    assert "compiled" in caplog.text or "left to PyTorch" in caplog.text


@pytest.mark.parametrize("function", [torch.log1p, torch.expm1])
def test_small_arguments_keep_their_digits(function):
    x = torch.cat([side * torch.logspace(-30, -0.1, 500) for side in (-1, 1)])
    actual = torch.compile(lambda x: function(x), backend="tunefarm")(x)
    torch.testing.assert_close(actual, function(x), rtol=1e-6, atol=0)


@pytest.mark.parametrize(("function", "base"), [(torch.log2, 2.0), (torch.log10, 10.0)])
def test_logarithms_of_powers_are_whole(function, base):
    powers = torch.arange(10.0)
    assert torch.compile(lambda x: function(x), backend="tunefarm")(base**powers).equal(powers)
