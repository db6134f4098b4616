#include <array>
#include <limits>

#include "compiler/graph/onnx/operators.h"

namespace tunefarm::importer {
namespace {

Operand arithmetic(const Node& node, const std::string& role, Op op) {
  const Operand& a = node.float_input(0);
  const Operand& b = node.float_input(1);
  const std::optional<Shape> shape = broadcast_shapes(a.shape, b.shape);
  if (!shape) {
    throw InputError("its inputs do not broadcast together: {}, and {}", node.describe(0),
                     node.describe(1));
  }
  const std::vector<Axis> axes = axes_for(*shape);
  const std::vector<Expr> point = variables_of(axes);
  return node.define({role, axes, binary(op, a.broadcast_at(point), b.broadcast_at(point))});
}

Operand relu(const Node& node) {
  const Operand& x = node.float_input(0);
  const std::vector<Axis> axes = axes_for(x.shape);
  return node.define({"relu", axes, maximum(x.at(variables_of(axes)), literal(x.type, 0))});
}

Operand clip(const Node& node) {
  const Operand& x = node.float_input(0);
  const std::vector<Axis> axes = axes_for(x.shape);
  Expr value = x.at(variables_of(axes));
  for (const std::size_t side : {1, 2}) {
    const Op op = side == 1 ? Op::max : Op::min;
    if (node.opset() < 11) {
      const double widest = std::numeric_limits<float>::max();
      const double bound = side == 1 ? node.real("min", -widest) : node.real("max", widest);
      value = binary(op, value, literal(x.type, bound));
    } else if (node.has_input(side)) {
      const Operand& bound = node.float_input(side);
      if (element_count(bound.shape) != 1) {
        throw InputError("a bound must be one number, but {}", node.describe(side));
      }
      value = binary(op, value, bound.at(std::vector<Expr>(bound.shape.size())));
    }
  }
  return node.define({"clip", axes, value});
}

Operand batch_normalization(const Node& node) {
  const Operand& x = node.float_input(0);
  if (node.integer("training_mode", 0) != 0 || node.integer("spatial", 1) != 1) {
    throw InputError("it is set up for training; export the model in evaluation mode");
  }
  const Shape channels{x.shape[node.axis(1, x.rank())]};
  std::array<Expr, 4> parameters;
  for (std::size_t i = 1; i <= parameters.size(); ++i) {
    if (node.float_input(i).shape != channels) {
      throw InputError("{}, but needs one value for each channel, as {}", node.describe(i),
                       node.describe(0));
    }
    parameters[i - 1] = node.input(i).at({variable("i")});
  }
  const auto& [gamma, beta, mean, variance] = parameters;
  const Expr deviation = unary(Op::sqrt, variance + literal(x.type, node.real("epsilon", 1e-5)));
  const Operand scale = node.define({"scale", axes_for(channels), gamma / deviation});
  const Operand shift =
      node.define({"shift", axes_for(channels), beta - mean * scale.at({variable("i")})});

  const std::vector<Axis> axes = axes_for(x.shape);
  const std::vector<Expr> point = variables_of(axes);
  // Once the scale is folded into the weights before it, a bias is what remains.
  return node.define({"bias", axes, x.at(point) * scale.at({point[1]}) + shift.at({point[1]})});
}

}  // namespace

Operators pointwise_operators() {
  return {
      {"Add", {[](const Node& node) { return arithmetic(node, "add", Op::add); }, 2}},
      {"Sub", {[](const Node& node) { return arithmetic(node, "sub", Op::sub); }, 2}},
      {"Mul", {[](const Node& node) { return arithmetic(node, "mul", Op::mul); }, 2}},
      {"Div", {[](const Node& node) { return arithmetic(node, "div", Op::div); }, 2}},
      {"Relu", {relu, 1}},
      {"Clip", {clip, 3}},
      {"BatchNormalization", {batch_normalization, 5}},
  };
}

}  // namespace tunefarm::importer
