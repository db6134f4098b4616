#include <numeric>

#include "compiler/graph/onnx/operators.h"
#include "support/basics.h"
#include "support/text.h"

namespace tunefarm::importer {
namespace {

[[noreturn]] void refuse_operands(const Node& node, std::string_view reason) {
  throw InputError("{}: {}, and {}", reason, node.describe(0), node.describe(1));
}

Shape batch_of(const Operand& operand) {
  return {operand.shape.begin(), operand.shape.end() - std::min<std::int64_t>(operand.rank(), 2)};
}

Operand matmul(const Node& node) {
  const Operand& a = node.float_input(0);
  const Operand& b = node.float_input(1);
  if (a.rank() == 0 || b.rank() == 0 || a.shape.back() != b.shape[batch_of(b).size()]) {
    refuse_operands(node, "the last axis of the first input must match the rows of the second");
  }
  std::optional<Shape> shape = broadcast_shapes(batch_of(a), batch_of(b));
  if (!shape) {
    refuse_operands(node, "the leading axes do not broadcast together");
  }
  const std::int64_t batch_rank = std::ssize(*shape);
  if (a.rank() > 1) {
    shape->push_back(a.shape[a.rank() - 2]);
  }
  if (b.rank() > 1) {
    shape->push_back(b.shape.back());
  }
  const std::vector<Axis> axes = axes_for(*shape);
  const std::vector<Expr> point = variables_of(axes);
  std::vector<Expr> in_a(point.begin(), point.begin() + batch_rank + (a.rank() > 1 ? 1 : 0));
  std::vector<Expr> in_b(point.begin(), point.begin() + batch_rank);
  in_a.push_back(variable("k"));
  in_b.push_back(variable("k"));
  if (b.rank() > 1) {
    in_b.push_back(point.back());
  }
  return node.define(
      {"matmul", axes, a.broadcast_at(in_a) * b.broadcast_at(in_b), {{"k", a.shape.back()}}});
}

Expr scaled(const Expr& value, double factor) {
  return factor == 1 ? value : value * literal(value.type(), factor);
}

Operand gemm(const Node& node) {
  const Operand& a = node.float_input(0);
  const Operand& b = node.float_input(1);
  const std::size_t a_depth = node.integer("transA", 0) != 0 ? 0 : 1;
  const std::size_t b_depth = node.integer("transB", 0) != 0 ? 1 : 0;
  if (a.rank() != 2 || b.rank() != 2 || a.shape[a_depth] != b.shape[b_depth]) {
    refuse_operands(node, "the inputs must be matrices that agree on the axis that is summed");
  }
  const Shape shape{a.shape[1 - a_depth], b.shape[1 - b_depth]};
  const std::vector<Axis> axes = axes_for(shape);
  const std::vector<Expr> point = variables_of(axes);
  std::vector<Expr> in_a(2, point[0]);
  std::vector<Expr> in_b(2, point[1]);
  in_a[a_depth] = in_b[b_depth] = variable("k");
  Operand product =
      node.define({"matmul", axes, a.at(in_a) * b.at(in_b), {{"k", a.shape[a_depth]}}});

  Expr value = scaled(product.at(point), node.real("alpha", 1));
  if (node.has_input(2) && node.real("beta", 1) != 0) {
    if (broadcast_shapes(shape, node.float_input(2).shape) != shape) {
      throw InputError("{}, which does not broadcast to the result {}", node.describe(2),
                       bracketed(shape));
    }
    value = value + scaled(node.input(2).broadcast_at(point), node.real("beta", 1));
  }
  return value.op() == Op::read ? product : node.define({"bias", axes, value});
}

Operand mean_over(const Node& node, const Shape& given_axes, bool keep_axes) {
  const Operand& x = node.float_input(0);
  std::vector<std::size_t> reduced;
  for (const std::int64_t axis : given_axes) {
    reduced.push_back(node.axis(axis, x.rank()));
  }
  Shape shape;
  for (std::size_t axis = 0; axis < x.shape.size(); ++axis) {
    if (keep_axes || !contains(reduced, axis)) {
      shape.push_back(contains(reduced, axis) ? 1 : x.shape[axis]);
    }
  }
  Stage sum{"sum", axes_for(shape), {}};
  const std::vector<Expr> point = variables_of(sum.axes);
  std::vector<Expr> indices;
  for (std::size_t axis = 0; axis < x.shape.size(); ++axis) {
    if (contains(reduced, axis)) {
      sum.reduction_axes.push_back({fmt::format("k{}", sum.reduction_axes.size()), x.shape[axis]});
      indices.push_back(variable(sum.reduction_axes.back().name));
    } else {
      indices.push_back(point[keep_axes ? axis : axis - sum.reduction_axes.size()]);
    }
  }
  sum.body = x.at(indices);
  const Expr count = literal(x.type, static_cast<double>(most_points(sum.reduction_axes, {})));
  return node.define({"mean", sum.axes, node.define(sum).at(point) / count});
}

Shape axes_from(std::int64_t first, std::int64_t rank) {
  Shape axes(std::max<std::int64_t>(rank - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

Operand reduce_mean(const Node& node) {
  Shape axes = node.has_input(1) ? node.constant_integers(1) : node.integers("axes", {});
  if (axes.empty() && node.integer("noop_with_empty_axes", 0) == 0) {
    axes = axes_from(0, node.input(0).rank());
  }
  return mean_over(node, axes, node.integer("keepdims", 1) != 0);
}

Operand global_average_pool(const Node& node) {
  return mean_over(node, axes_from(2, node.input(0).rank()), true);
}

}  // namespace

Operators product_operators() {
  return {
      {"MatMul", {matmul, 2}},
      {"Gemm", {gemm, 3}},
      {"ReduceMean", {reduce_mean, 2}},
      {"GlobalAveragePool", {global_average_pool, 1}},
  };
}

}  // namespace tunefarm::importer
