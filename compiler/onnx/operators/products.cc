// Matrix products.

#include <algorithm>

#include "compiler/onnx/operators/coding.h"

namespace tunefarm::importer {
namespace {

[[noreturn]] void refuse_operands(const Node& node, std::string_view reason,
                                  std::string_view advice) {
  throw InputError("{}: {}, and {}\n{}", reason, node.describe(0), node.describe(1), advice);
}

Shape batch_of(const Operand& operand) {
  return part(operand.shape, 0, operand.rank() - 2);
}

/// Fits the node's first two inputs together, and returns the leading axes of their product.
Shape fit_factors(const Node& node) {
  const Operand& a = node.input(0);
  const Operand& b = node.input(1);
  if (a.rank() == 0 || b.rank() == 0 || !node.match(0, a.rank() - 1, 1, batch_of(b).size())) {
    refuse_operands(node, "the last axis of the first input must match the rows of the second",
                    "it multiplies [..., M, K] by [..., K, N]; one of them may need a Transpose");
  }
  const std::optional<Shape> shape = node.broadcast({0, 1}, 2);
  if (!shape) {
    refuse_operands(
        node, "the leading axes do not broadcast together",
        "before the last two axes, each two extents must be equal, or one of them be 1");
  }
  return *shape;
}

/// `shape` has the leading axes. The terms are computed in `type`.
Operand multiply(const Node& node, Shape shape, const Operand& a, const Operand& b, Type type) {
  const std::int64_t batch_rank = std::ssize(shape);
  if (a.rank() > 1) {
    shape.push_back(a.shape[a.rank() - 2]);
  }
  if (b.rank() > 1) {
    shape.push_back(b.shape.back());
  }
  const std::vector<Axis> axes = axes_for(shape);
  const Point point = variables_of(axes);
  const Point in_a = joined(part(point, 0, batch_rank + (a.rank() > 1 ? 1 : 0)), {variable("k")});
  Point in_b = joined(part(point, 0, batch_rank), {variable("k")});
  if (b.rank() > 1) {
    in_b.push_back(point.back());
  }
  return node.define({"matmul",
                      axes,
                      cast(type, a.broadcast_at(in_a)) * cast(type, b.broadcast_at(in_b)),
                      {{"k", a.shape.back()}}});
}

Outputs matmul(const Node& node) {
  return multiply(node, fit_factors(node), node.input(0), node.input_like(1), node.input(0).type);
}

Outputs matmul_integer(const Node& node) {
  const Shape batch = fit_factors(node);
  return multiply(node, batch, centered(node, 0, 2, node.input(0).rank() - 2),
                  centered(node, 1, 3, node.input(1).rank() - 1), Type::int32);
}

Expr scaled(const Expr& value, double factor) {
  if (factor != 1 && !is_float(value.type())) {
    throw InputError("on integers, tunefarm has it only with an alpha and a beta of 1");
  }
  return factor == 1 ? value : value * number(value, factor);
}

Outputs gemm(const Node& node) {
  const Operand& a = node.input(0);
  const Operand& b = node.input_like(1);
  const std::int64_t a_depth = a.rank() - (node.flag("transA") && a.rank() > 1 ? 2 : 1);
  const std::size_t b_depth = node.flag("transB") ? 1 : 0;
  if ((node.opset() < 29 ? a.rank() != 2 : a.rank() == 0) || b.rank() != 2 ||
      !node.match(0, a_depth, 1, b_depth)) {
    refuse_operands(
        node, "the inputs must be matrices that agree on the axis that is summed",
        "it multiplies [M, K] by [K, N], after transA and transB; MatMul takes more axes");
  }
  Shape shape = a.shape;
  shape.erase(shape.begin() + a_depth);
  shape.push_back(b.shape[1 - b_depth]);
  const std::vector<Axis> axes = axes_for(shape);
  const Point point = variables_of(axes);
  Point in_a = part(point, 0, a.rank() - 1);
  in_a.insert(in_a.begin() + a_depth, variable("k"));
  const Point in_b = with_axis(Point(2, point.back()), b_depth, variable("k"));
  const Operand product =
      node.define({"matmul", axes, a.at(in_a) * b.at(in_b), {{"k", a.shape[a_depth]}}});

  Expr value = scaled(product.at(point), node.real("alpha", 1));
  if (node.has_input(2) && node.real("beta", 1) != 0) {
    node.input_like(2);
    if (!node.fit_within(2, shape)) {
      throw InputError("{}, which does not broadcast to the result {}", node.describe(2),
                       node.builder().text(shape));
    }
    value = value + scaled(node.input(2).broadcast_at(point), node.real("beta", 1));
  }
  return value.op() == Op::read ? product : node.define({"bias", axes, value});
}

}  // namespace

Operators product_operators() {
  return {
      {"Gemm",
       {gemm, 7, 3, Takes::numbers, "alpha beta transA transB", "Integers are not scaled."}},
      {"MatMul", {matmul, 1, 2, Takes::numbers}},
      {"MatMulInteger", {matmul_integer, 10, 4, Takes::bytes}},
  };
}

}  // namespace tunefarm::importer
