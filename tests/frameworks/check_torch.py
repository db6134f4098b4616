"""torch.compile(backend="tunefarm") against eager mode. Only its entry point registers it."""

import copy
import gc
import logging
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import safetensors.torch
import torch
from torch import nn

import tunefarm


class Log:
    def __init__(self, caplog):
        self.caplog = caplog

    @property
    def compiles(self):
        return sum(line.startswith("compiled") for line in self.caplog.messages)

    @property
    def warnings(self):
        ours = (one for one in self.caplog.records if one.name == "tunefarm.torch")
        return "\n".join(one.getMessage() for one in ours if one.levelno >= logging.WARNING)


@pytest.fixture
def log(caplog):
    torch.compiler.reset()
    torch.manual_seed(0)
    with caplog.at_level(logging.INFO, "tunefarm.torch"), torch.no_grad():
        yield Log(caplog)


def compiled(function, **keywords):
    return torch.compile(function, backend="tunefarm", **keywords)


def assert_same(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-4, check_stride=True)


def check(function, *calls, **keywords):
    ours = compiled(function, **keywords)
    for inputs in calls:
        assert_same(ours(*inputs), function(*inputs))
    return ours


def two_layers():
    return nn.Sequential(nn.Linear(16, 32), nn.GELU(), nn.Linear(32, 8)).eval()


def test_one_library_takes_every_size(log):
    layer = nn.TransformerEncoderLayer(32, 4, 64, batch_first=True).eval()

    def encode(x):
        places = torch.arange(x.shape[1]).sin()[:, None] / x.shape[1]
        return layer(x + places)[:, 1:].flatten(0, 1)

    sizes = [(2, 5), (3, 40), (7, 3)]
    check(encode, *((torch.randn(*size, 32),) for size in sizes), dynamic=True)
    assert (log.compiles, log.warnings) == (1, "")


@pytest.mark.parametrize("is_norm_first", [False, True])
def test_the_fast_paths_of_pytorchs_attention_modules(log, is_norm_first):
    shape = {"batch_first": True, "norm_first": is_norm_first}
    layer = nn.TransformerEncoderLayer(
        16, 2, 32, activation=["relu", "gelu"][is_norm_first], **shape
    )
    padding, ahead = torch.arange(5) >= torch.tensor([[5], [3]]), torch.ones(5, 5).triu(1).bool()
    attention = layer.eval().self_attn

    def function(x):
        return [
            layer(x, src_key_padding_mask=padding),
            layer(x, ahead),
            attention(x, x, x, padding, attn_mask=ahead, average_attn_weights=is_norm_first),
            attention(x, x, x, need_weights=False)[0],
        ]

    x = torch.randn(2, 5, 16)
    torch.testing.assert_close(compiled(function)(x), function(x), rtol=1e-4, atol=1e-4)
    assert (log.compiles, log.warnings) == (1, "")


def test_images_of_any_size_and_integer_arguments(log):
    convolution = nn.Conv2d(3, 8, 3, 2, 1)

    def function(x, count):
        return convolution(x).flatten(2) * count, torch.ones(count * 2)

    calls = [(torch.randn(2, 3, 9, 12), 5), (torch.randn(2, 3, 20, 7), 11)]
    check(function, *calls, dynamic=True)
    assert log.warnings == ""


def test_an_integer_argument_may_be_negative(log):
    check(lambda x, n: x * n + 1, *((torch.randn(3), n) for n in (2, 3, -4, 0, 2**40)))


def test_dense_tensors_are_not_copied_in_any_order_of_their_axes(log):
    model = nn.Conv2d(4, 4, 3).eval()
    x = torch.randn(2, 4, 9, 9).to(memory_format=torch.channels_last)
    ours = check(model, (x,))
    with torch.profiler.profile(profile_memory=True) as profile:
        result = ours(x)
    assert sum(max(one.self_cpu_memory_usage, 0) for one in profile.events()) == result.nbytes
    assert log.warnings == ""


def test_inputs_with_gaps_offsets_and_overlaps(log):
    base = torch.randn(8, 40)
    views = [base[:, 3:19], base[:, :32:2], base[2:, :16], base[0, :16].expand(5, 16)]
    views += [base.flatten()[1:129].view(8, 16), base.t()[:16].t()]
    check(two_layers(), *((view,) for view in views))
    assert log.warnings == ""


def test_results_alias_what_they_do_in_eager_mode(log):
    def function(x):
        y = x.exp()
        return x[1:], y, y.t()[1], y.clone(), x.clone(), y[0].expand(2, -1)

    x = torch.randn(3, 4)
    results = check(function, (x,))(x)
    memory = [tensor.untyped_storage().data_ptr() for tensor in (x, *results)]
    assert [memory.index(address) for address in memory] == [0, 0, 2, 2, 4, 5, 2]
    assert log.compiles == 1


def test_a_later_call_leaves_earlier_results_alone(log):
    ours = compiled(lambda x: (x + 1, torch.ones(2)))
    first = ours(torch.zeros(3))
    first[1].add_(5)
    assert_same(ours(torch.ones(3))[1], torch.ones(2))
    assert_same(first[0], torch.ones(3))


def test_inputs_that_are_changed_in_place_even_if_they_overlap(log):
    def function(a, b):
        a.mul_(2)
        a[0] = 7
        return a + b

    ours = compiled(function)
    for split in (lambda x: (x[:4], x[2:]), lambda x: (x[:3], x[3:]), lambda x: (x, x)):
        x, y = torch.arange(6.0), torch.arange(6.0)
        assert_same(ours(*split(x)), function(*split(y)))
        assert_same(x, y)
    assert log.compiles > 0


def test_a_buffer_that_the_module_changes(log):
    class Counter(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("total", torch.zeros(3))

        def forward(self, x):
            return self.total.add_(x) * 2

    ours, theirs = compiled(Counter()), Counter()
    for x in torch.randn(5, 3):
        assert_same(ours(x), theirs(x))
    assert (log.compiles, log.warnings) == (1, "")


CHANGES = {
    "in place": lambda layer: layer.weight.mul_(2),
    "one value through data": lambda layer: layer.weight.data[3, 5].add_(9),
    "new data": lambda layer: setattr(layer.weight, "data", torch.randn(32, 16)),
    "new parameter": lambda layer: setattr(layer, "bias", nn.Parameter(torch.randn(32))),
    "loaded": lambda layer: layer.load_state_dict(nn.Linear(16, 32).state_dict()),
    "through NumPy": lambda layer: layer.bias.detach().numpy().__setitem__(0, np.random.rand() * 9),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_changed_weight_is_seen_and_soon_costs_no_more_compiles(log, change):
    model, x = two_layers(), torch.randn(4, 16)
    ours = compiled(model)
    for _ in range(6):
        ours(x)
        assert_same(ours(x), copy.deepcopy(model)(x))
        change(model[0])
    assert log.compiles == 4
    assert "weights are passed in each run" in log.warnings


def test_a_weight_that_is_only_touched_costs_no_compile(log):
    model, x = two_layers(), torch.randn(4, 16)
    ours = check(model, (x,))
    model[0].weight.mul_(1)
    assert_same(ours(x), model(x))
    assert log.compiles == 1


def test_one_graph_does_not_hide_a_change_from_another(log):
    model, x = two_layers(), torch.randn(4, 16)
    first, second = compiled(lambda x: model(x) + 1), compiled(lambda x: model(x) + 2)
    for _ in range(2):
        first(x), second(x), first(x), second(x)
        model[2].bias.data.add_(1)
        assert_same([first(x) + 1, second(x)], [model(x) + 2] * 2)


@pytest.mark.parametrize("lend", [None, torch.Tensor.numpy, np.from_dlpack, torch.from_dlpack])
def test_a_weight_that_others_can_write_is_never_built_in(log, lend):
    model, x = two_layers(), torch.randn(4, 16)
    if lend:
        values = lend(model[2].bias.detach())
    else:
        values = np.ones(8, np.float32)
        model[2].bias = nn.Parameter(torch.from_numpy(values))
    ours = check(model, (x,), (x,))
    values += 3
    assert_same(ours(x), model(x))
    assert log.compiles == 1
    assert log.warnings.startswith("1 of 4 weights are passed")


def test_weights_that_only_pytorch_holds_on_to_are_built_in(log):
    model, x = two_layers(), torch.randn(4, 16)
    with torch.enable_grad():
        recorded = model(x)
    kept, row = model.state_dict(), model[0].weight.data[1]
    ours = compiled(model)
    assert_same(ours(x), recorded.detach())
    assert log.warnings == ""
    for values in (kept["2.bias"], row):
        values.add_(3)
        assert_same(ours(x), model(x))


def test_weights_that_are_mapped_from_a_checkpoint_are_built_in_and_watched(log, tmp_path):
    model, x = two_layers(), torch.randn(4, 16)
    safetensors.torch.save_file(model.state_dict(), tmp_path / "weights")
    model.load_state_dict(safetensors.torch.load_file(tmp_path / "weights"), assign=True)
    expected = model(x)
    ours = compiled(model)
    assert_same(ours(x), expected)
    model[0].weight.data[0, 0] = 50
    assert_same(ours(x), model(x))
    assert (log.compiles, log.warnings) == (2, "")


def test_modules_of_one_class_keep_their_own_weights(log):
    models, x = [two_layers() for _ in range(3)], torch.randn(4, 16)
    run = compiled(lambda model, x: model(x))
    for model in models * 3:
        assert_same(run(model, x), model(x))
    assert log.compiles == 3
    del models, model
    gc.collect()
    model = two_layers()
    assert_same(run(model, x), model(x))


def test_threads_share_one_compile(log):
    model = two_layers()
    ours = check(model, (torch.randn(4, 16),))

    def call(x):
        with torch.no_grad():
            assert_same(ours(x), model(x))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(call, [torch.randn(4, 16) for _ in range(40)]))
    assert log.compiles == 1


def test_inference_mode(log):
    with torch.inference_mode():
        model, x = two_layers(), torch.randn(4, 16)
        ours = check(model, (x,), (x,))
        model[0].bias.add_(1)
        assert_same(ours(x), model(x))
    assert (log.compiles, log.warnings) == (2, "")


def test_training_goes_on_in_pytorch(log):
    model, x = two_layers().train(), torch.randn(4, 16)
    twin = copy.deepcopy(model)
    with torch.enable_grad():
        compiled(model)(x).sum().backward()
        twin(x).sum().backward()
    assert_same(model[0].weight.grad, twin[0].weight.grad)
    assert log.compiles == 0
    assert "it records gradients; for inference, call it under torch.no_grad()" in log.warnings


def test_a_graph_is_split_around_what_tunefarm_lacks(log):
    model = two_layers()

    def function(x):
        y = model(x)
        return (y.t().sort().values.t() + y).tanh()[: x.shape[0] - 1]

    check(function, (torch.randn(4, 16),), (torch.randn(9, 16),), dynamic=True)
    assert log.compiles == 2
    assert log.warnings == "left to PyTorch: 1 of aten.sort.default: tunefarm lacks it"


def test_random_numbers_are_eager_modes(log):
    def function(x):
        first = torch.rand_like(torch.rand_like(x.exp()) * 2)
        return first + torch.randn(4) + nn.functional.dropout(x, 0.5)

    results = []
    for one in (function, compiled(function)):
        torch.manual_seed(1)
        results.append(one(torch.ones(4)))
    assert_same(*results)


def test_other_types_and_sizes_from_values_stay_in_pytorch(log):
    check(two_layers().bfloat16(), (torch.randn(4, 16).bfloat16(),))
    assert "it has a tensor of torch.bfloat16" in log.warnings
    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        check(lambda x: (x * 2)[x > 0].sum() + x, (torch.randn(9),), (torch.randn(9),))
    assert "a size hangs on the values of a tensor" in log.warnings


@pytest.mark.parametrize("index", [10, -1])
def test_a_bad_index_raises_pytorchs_own_error(log, index):
    ours = check(nn.Embedding(10, 4), (torch.tensor([1, 9]),))
    with pytest.raises(IndexError):
        ours(torch.tensor([1, index]))
    assert log.warnings.startswith("a call runs in PyTorch")


def test_winners_are_stored_and_used(log):
    model, x = two_layers(), torch.randn(4, 16)
    with pytest.raises(tunefarm.Error, match="not tuned"):
        compiled(model, options={"strict": True})(x)
    check(model, (x,), options={"tune": True, "trials": 6})
    torch.compiler.reset()
    check(two_layers(), (x,), options={"strict": True})
    assert log.compiles == 2


@pytest.mark.parametrize(
    ("keywords", "complaint"),
    [
        ({"options": {"thread": 1}}, "there is no option 'thread'"),
        ({"options": {"threads": 0}}, "threads=0 is not a whole number"),
        ({"options": {"precision": "f8"}}, "it may be f32"),
        ({"mode": "fastest"}, "mode='fastest' is none of"),
    ],
)
def test_a_bad_option_is_refused(log, keywords, complaint):
    with pytest.raises(Exception, match=complaint):
        compiled(two_layers(), **keywords)(torch.randn(4, 16))
