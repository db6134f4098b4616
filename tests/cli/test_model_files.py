"""Files as exporters write them, and files that are past the limits."""

import numpy as np
import onnx
import pytest
from onnx import AttributeProto, TensorProto, helper, numpy_helper

from bench.models import Net

OPSETS = [helper.make_opsetid("", 17), helper.make_opsetid("local", 1)]


def function(name, inputs, nodes, **options):
    return helper.make_function("local", name, inputs, ["y"], nodes, OPSETS, **options)


def with_functions(net, output, functions):
    model = net.model(output)
    model.ir_version = 10
    model.opset_import.append(OPSETS[1])
    model.functions.extend(functions)
    return model


def model_with_functions():
    leak = helper.make_node("LeakyRelu", ["x"], ["leaked"])
    leak.attribute.add(name="alpha", ref_attr_name="slope", type=AttributeProto.FLOAT)
    capped = [leak, helper.make_node("Clip", ["leaked", "", "cap"], ["y"])]
    twice = [
        helper.make_node("Capped", ["x"], ["leaked"], domain="local", slope=0.5),
        helper.make_node("Capped", ["leaked", "cap"], ["y"], "inner", domain="local"),
    ]
    functions = [
        function(
            "Capped", ["x", "cap"], capped, attribute_protos=[helper.make_attribute("slope", 0.25)]
        ),
        function("Twice", ["x", "cap"], twice),
        function("Twice", ["x"], [helper.make_node("Neg", ["x"], ["y"])], overload="negate"),
    ]
    net = Net({"x": [4]})
    y = net.node("Twice", "x", net.constant(3), domain="local")
    return with_functions(net, net.node("Twice", y, domain="local", overload="negate"), functions)


def test_local_functions_with_attributes_defaults_overloads_and_inputs_left_out(workspace):
    [y] = workspace.load(model_with_functions()).run([np.float32([-8, 0, 2, 9])])
    assert y.tolist() == [1, 0, -2, -3]


def test_a_fault_in_a_function_names_each_call_on_the_way(workspace):
    model = model_with_functions()
    model.graph.initializer[0].CopyFrom(numpy_helper.from_array(np.float32([1, 2]), "weight_0"))
    complaint = workspace.refusal(model)
    assert "the Clip that makes 'y' in Capped 'inner' in Twice 'Twice_0': " in complaint
    assert "'cap' is a weight, and is float32[2]" in complaint


def test_a_branch_that_cannot_run_fails_only_the_runs_that_take_it(workspace):
    def model(condition):
        net = Net({"x": ["n", 1]})
        arms = {
            name: helper.make_graph([node], name, [], [onnx.ValueInfoProto(name="r")])
            for name, node in {
                "then_branch": helper.make_node("Squeeze", ["x", net.integers(1)], ["r"]),
                "else_branch": helper.make_node("Transpose", ["x"], ["r"], perm=[7]),
            }.items()
        }
        return net.model(net.node("If", condition(net), **arms))

    def by_shape(net):
        return net.node("Equal", net.node("Shape", "x", start=1), net.integers(1))

    def by_data(net):
        return net.node("IsNaN", net.node("ReduceSum", "x"))

    [y] = workspace.load(model(by_shape), "--dim=n=1..5").run([np.float32([[4], [5]])])
    assert y.tolist() == [4, 5]
    library = workspace.load(model(by_data), "--dim=n=2")
    with pytest.raises(RuntimeError, match=r"perm \[7\]"):
        library.run([np.float32([[4], [5]])])
    assert library.run([np.float32([[4], [np.nan]])])[0][0] == 4


def test_nodes_out_of_order_dead_nodes_and_a_weight_that_is_also_an_input(workspace):
    net = Net({"x": [2], "weight_0": [2]})
    y = net.node("Neg", net.node("Add", net.node("Abs", "x"), net.constant([10, 20])))
    net.node("Frobnicate", y)
    net.nodes.reverse()
    for node in net.nodes:
        node.name = ""
    assert workspace.load(net.model(y)).run([np.float32([-1, 2])])[0].tolist() == [-11, -22]

    net.nodes[-1].input[0] = y
    assert "the graph has a cycle" in workspace.refusal(net.model(y))


def test_scalars_and_empty_tensors(workspace):
    net = Net({"scalar": [], "past": [2, "past"], "now": [2, 3]})
    joined = net.node("Concat", "past", net.node("Mul", "now", "scalar"), axis=1)
    total = net.node("ReduceSum", net.node("Exp", "past"), net.integers(1))
    nothing = net.node("Slice", "now", net.integers(2), net.integers(1))
    model = net.model(joined, total, nothing, net.node("Neg", "scalar"))
    inputs = [np.array(2, np.float32), np.ones([2, 0], np.float32), np.ones([2, 3], np.float32)]
    outputs = workspace.load(model, "--dim=past=0").run(inputs)
    assert [y.tolist() for y in outputs] == [[[2] * 3] * 2, [[0], [0]], [], -2]
    assert outputs[2].shape == (0, 3)


@pytest.mark.parametrize("kind", [np.float16, np.int8, np.uint8, np.int16, np.int32, np.bool_])
def test_weights_that_are_not_raw_bytes(workspace, kind):
    values = (
        np.array([1.5, 0, 200, -3]).astype(np.int64 if kind != np.float16 else kind).astype(kind)
    )
    net = Net({})
    element = helper.np_dtype_to_tensor_dtype(values.dtype)
    net.weights.append(helper.make_tensor("w", element, [4], values.tolist()))
    assert not net.weights[0].raw_data
    [y] = workspace.load(net.model(net.node("Identity", "w"))).run([])
    np.testing.assert_array_equal(y, values, strict=True)


def test_an_opset_before_seven_works_where_the_operator_has_not_changed(workspace):
    net = Net({"x": [3]}, opset=6)
    y = net.node("Relu", "x")
    assert workspace.load(net.model(y)).run([np.float32([-1, 0, 2])])[0].tolist() == [0, 0, 2]
    assert "from opset 7 on" in workspace.refusal(
        net.model(
            net.node(
                "Add",
                y,
                y,
            )
        )
    )


def test_a_model_in_a_cache_of_symbolic_links(workspace):
    net = Net({"x": [1, 600]})
    model = net.model(net.node("Add", "x", net.constant(np.arange(600))))
    workspace.save(model, "blob", save_as_external_data=True, location="data")
    (workspace.folder / "data").rename(workspace.folder / "other blob")
    (snapshot := workspace.folder / "snapshot").mkdir()
    (snapshot / "model.onnx").symlink_to("../blob")
    (snapshot / "data").symlink_to("../other blob")
    assert len(workspace.json("tasks", snapshot / "model.onnx")["tasks"]) == 1


@pytest.mark.parametrize(
    ("kind", "order", "version"), [(">f4", "C", 1), ("<f4", "F", 2), (">f4", "F", 3)]
)
def test_arrays_in_either_order_and_any_version(workspace, kind, order, version):
    net = Net({"x": [2, 3, 4]})
    workspace.run("compile", workspace.save(net.model(net.node("Neg", "x"))), "-o", "m.so")
    x = np.arange(24).reshape(2, 3, 4).astype(kind, order=order)
    with open(workspace.folder / "x.npy", "wb") as file:
        np.lib.format.write_array(file, x, (version, 0))
    workspace.run("run", "m.so", "--input", "x=x.npy", "--output", "out")
    np.testing.assert_array_equal(np.load(workspace.folder / "out" / "0.npy"), -x)


def test_functions_that_multiply_or_call_themselves_are_refused_unexpanded(workspace):
    def calling(name, callee):
        ends = [("x", "half"), ("half", "y")]
        return function(
            name, ["x"], [helper.make_node(callee, [a], [b], domain="local") for a, b in ends]
        )

    net = Net({"x": [4]})
    y = net.node("F0", "x", domain="local")
    chain = [calling(f"F{level}", f"F{level + 1}") for level in range(30)]
    chain.append(function("F30", ["x"], [helper.make_node("Neg", ["x"], ["y"])]))
    assert "over the limit of 200000 nodes" in workspace.refusal(with_functions(net, y, chain))
    assert "a function calls itself" in workspace.refusal(
        with_functions(net, y, [calling("F0", "F0")])
    )


def test_too_many_nodes(workspace):
    net = Net({"x": [4]})
    model = net.model(net.node("Neg", "x"))
    model.graph.node.extend([onnx.NodeProto()] * 200_000)
    assert "200001 nodes, which is over the limit of 200000" in workspace.refusal(model)


@pytest.mark.parametrize(
    ("shape", "cause"),
    [
        ([1] * 13, "13 axes is over the limit of 12"),
        ([1 << 40, 1 << 40], "over the limit of 17179869184 elements"),
        ([1 << 31], "folds to a constant float32[2147483648], which is over the limit of 4 GiB"),
        ([3, -1], "is negative"),
    ],
)
def test_tensors_past_the_limits(workspace, shape, cause):
    net = Net({})
    assert cause in workspace.refusal(net.model(net.node("ConstantOfShape", net.integers(*shape))))


def test_a_shape_that_takes_too_much_folding_is_left_to_the_run(workspace):
    net = Net({"x": [4]})
    one = helper.make_tensor("one", TensorProto.INT64, [1], [1])
    count = net.node("ReduceMax", net.node("ConstantOfShape", net.integers(1 << 28), value=one))
    [y] = workspace.load(net.model(net.node("Expand", "x", count))).run([np.float32([1, 2, 3, 4])])
    assert y.tolist() == [1, 2, 3, 4]
