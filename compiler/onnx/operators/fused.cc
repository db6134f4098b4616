// What ONNX Runtime's optimisers make of a product and its neighbours, taken apart again.

#include <algorithm>

#include "compiler/onnx/operators.h"

namespace tunefarm::importer {
namespace {

/// `parameters` are the activation's own attributes, in the order that ONNX lists them.
Operand activated(const Node& node, const Operand& x, const std::vector<double>& parameters) {
  const std::string name = node.choice(
      "activation", {"Identity", "Clip", "HardSigmoid", "LeakyRelu", "Relu", "Sigmoid", "Tanh"});
  const std::size_t count =
      name == "LeakyRelu" ? 1 : (name == "Clip" || name == "HardSigmoid" ? 2 : 0);
  if (parameters.size() < count) {
    throw InputError("its activation {} needs {} parameters, but has {}", name, count,
                     parameters.size());
  }
  if (count == 0) {
    return as(name, node, {{0, x}});
  }
  return node.define("activate", x.shape, [&](const Point& p) {
    const Expr value = x.at(p);
    if (name == "LeakyRelu") {
      return leaky(value, parameters[0]);
    }
    return name == "Clip" ? clamp(value, number(value, parameters[0]), number(value, parameters[1]))
                          : hard_sigmoid(value, parameters[0], parameters[1]);
  });
}

Outputs fused_conv(const Node& node) {
  Operand y = as("Conv", node, {node.stand_in(0), node.stand_in(1), node.stand_in(2)});
  if (node.has_input(3)) {
    y = as("Add", node, {{0, y}, {3, node.input_like(3)}});
  }
  return activated(node, y, node.reals("activation_params"));
}

Outputs fused_gemm(const Node& node) {
  std::vector<double> parameters;
  for (const char* attribute : {"activation_alpha", "activation_beta"}) {
    if (node.has(attribute)) {
      parameters.push_back(node.real(attribute, 0));
    }
  }
  return activated(node, as("Gemm", node, {node.stand_in(0), node.stand_in(1), node.stand_in(2)}),
                   parameters);
}

/// Input `index` as MatMul takes it. `side` ends the names of its attributes.
Node::StandIn turned(const Node& node, std::size_t index, const std::string& side) {
  const Operand& x = node.input_like(index);
  Integers order = axes_between(0, x.rank());
  if (node.flag("transBatch" + side) && x.rank() > 2) {
    std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
  }
  if (node.flag("trans" + side) && x.rank() > 1) {
    std::swap(order.end()[-2], order.back());
  }
  Shape shape;
  for (const std::int64_t axis : order) {
    shape.push_back(x.shape[axis]);
  }
  const Formula element = [&](const Point& p) {
    Point source(p.size());
    for (std::size_t i = 0; i < p.size(); ++i) {
      source[order[i]] = p[i];
    }
    return x.at(source);
  };
  return {index, std::ranges::is_sorted(order) ? x : node.define("transpose", shape, element)};
}

Outputs fused_matmul(const Node& node) {
  const Operand y = as("MatMul", node, {turned(node, 0, "A"), turned(node, 1, "B")});
  const Expr alpha = literal(y.type, node.real("alpha", 1));
  return alpha.real() == 1
             ? y
             : node.define("scale", y.shape, [&](const Point& p) { return y.at(p) * alpha; });
}

template <bool kExact>
Outputs biased_gelu(const Node& node) {
  const Operand x =
      node.has_input(1) ? as("Add", node, {node.stand_in(0), node.stand_in(1)}) : node.input(0);
  return node.define("gelu", x.shape, [&](const Point& p) { return gelu_of(x.at(p), kExact); });
}

Outputs quick_gelu(const Node& node) {
  const Operand& x = node.input(0);
  return node.define("swish", x.shape,
                     [&](const Point& p) { return swish_of(x.at(p), node.real("alpha", 1.702)); });
}

}  // namespace

Operators fused_operators() {
  using enum Takes;
  constexpr std::string_view kActivations =
      "With Clip, HardSigmoid, LeakyRelu, Relu, Sigmoid or Tanh.";
  return {
      {"com.microsoft.BiasGelu", {biased_gelu<true>, 1, 2, floats}},
      {"com.microsoft.FastGelu", {biased_gelu<false>, 1, 2, floats}},
      {"com.microsoft.FusedConv",
       {fused_conv, 1, 4, floats,
        "activation activation_params auto_pad dilations group kernel_shape pads strides",
        kActivations}},
      {"com.microsoft.FusedGemm",
       {fused_gemm, 1, 3, floats,
        "activation activation_alpha activation_beta alpha beta transA transB", kActivations}},
      {"com.microsoft.FusedMatMul",
       {fused_matmul, 1, 2, floats, "alpha transA transB transBatchA transBatchB"}},
      {"com.microsoft.Gelu", {biased_gelu<true>, 1, 1, floats}},
      {"com.microsoft.QuickGelu", {quick_gelu, 1, 1, floats, "alpha"}},
  };
}

}  // namespace tunefarm::importer
