// Sums, extremes and the like over some axes of one tensor.

#include <algorithm>
#include <limits>

#include "compiler/onnx/operators.h"
#include "support/basics.h"

namespace tunefarm::importer {
namespace {

Integers chosen_axes(const Node& node, std::int64_t input_since) {
  const std::int64_t rank = node.input(0).rank();
  const Shape given = node.list("axes", 1, input_since).value_or(Shape{});
  return given.empty() && !node.flag("noop_with_empty_axes") ? axes_between(0, rank)
                                                             : node.axes(given, rank);
}

Shape shape_after(const Reduction& reduction) {
  Shape shape;
  for (std::int64_t axis = 0; axis < std::ssize(reduction.shape); ++axis) {
    const bool is_reduced = contains(reduction.axes, axis);
    if (reduction.keep_axes || !is_reduced) {
      shape.push_back(is_reduced ? 1 : reduction.shape[axis]);
    }
  }
  return shape;
}

using Mapping = Expr (*)(const Expr&);

Expr same(const Expr& x) {
  return x;
}

Expr square(const Expr& x) {
  return x * x;
}

Operand reduce(const Node& node, const std::string& role, Op reducer, Mapping term,
               std::int64_t input_since = 18) {
  const Operand& x = node.input(0);
  const Reduction reduction{role, reducer, x.shape, chosen_axes(node, input_since),
                            node.integer("keepdims", 1) != 0};
  return reduced(node, reduction, [&](const Point& p) { return term(x.at(p)); });
}

Outputs reduce_sum(const Node& node) {
  return reduce(node, "sum", Op::add, same, 13);
}

Outputs reduce_product(const Node& node) {
  return reduce(node, "product", Op::mul, same);
}

Outputs reduce_l1(const Node& node) {
  return reduce(node, "sum", Op::add, absolute);
}

Outputs reduce_squares(const Node& node) {
  return reduce(node, "sum", Op::add, square);
}

Outputs reduce_l2(const Node& node) {
  const Operand sum = reduce(node, "sum", Op::add, [](const Expr& x) {
    return square(is_float(x.type()) ? x : cast(Type::int64, x));
  });
  Operand root = node.define("sqrt", sum.shape, [&](const Point& p) {
    const Type real = is_float(sum.type) ? sum.type : Type::float32;
    return cast(sum.type, unary(Op::sqrt, cast(real, sum.at(p))));
  });
  if (is_float(sum.type)) {
    return root;
  }
  // One step of Newton's method takes those 24 bits to the whole root, or to one more.
  const Operand near = node.define(
      "sqrt", sum.shape, [&](const Point& p) { return (root.at(p) + sum.at(p) / root.at(p)) / 2; });
  return node.define("sqrt", sum.shape, [&](const Point& p) {
    return cast(node.input(0).type,
                minimum(near.at(p), maximum(sum.at(p) / near.at(p), near.at(p) - 1)));
  });
}

Outputs reduce_log_sum(const Node& node) {
  const Operand sum = reduce(node, "sum", Op::add, same);
  return node.define("log", sum.shape, [&](const Point& p) { return unary(Op::log, sum.at(p)); });
}

/// The largest term comes off first, so that none overflows.
Outputs reduce_log_sum_exp(const Node& node) {
  const Operand& x = node.input(0);
  const Integers axes = chosen_axes(node, 18);
  const Operand peak =
      reduced(node, {"peak", Op::max, x.shape, axes}, [&](const Point& p) { return x.at(p); });
  const auto shift = [&](const Point& p) {  // An infinity would not cancel.
    const double largest = x.type == Type::float64 ? std::numeric_limits<double>::max()
                                                   : std::numeric_limits<float>::max();
    return clamp(peak.broadcast_at(p), literal(x.type, -largest), literal(x.type, largest));
  };
  const Operand total = reduced(node, {"sum", Op::add, x.shape, axes},
                                [&](const Point& p) { return unary(Op::exp, x.at(p) - shift(p)); });
  Operand kept = node.define(
      "log", total.shape, [&](const Point& p) { return unary(Op::log, total.at(p)) + shift(p); });
  return node.integer("keepdims", 1) != 0
             ? kept
             : reshaped(node, kept, shape_after({"log", Op::add, x.shape, axes, false}));
}

template <Op kReducer>
Outputs reduce_extreme(const Node& node) {
  const std::string role = kReducer == Op::min ? "min" : "max";
  if (node.input(0).type != Type::boolean) {
    return reduce(node, role, kReducer, same);
  }
  const Operand bytes =
      reduce(node, role, kReducer, [](const Expr& x) { return cast(Type::uint8, x); });
  return node.define("cast", bytes.shape,
                     [&](const Point& p) { return cast(Type::boolean, bytes.at(p)); });
}

Outputs reduce_mean(const Node& node) {
  const Operand& x = node.input(0);
  return mean_of(node, x.shape, chosen_axes(node, 18), node.integer("keepdims", 1) != 0,
                 [&](const Point& p) { return x.at(p); });
}

Outputs global_average_pool(const Node& node) {
  const Operand& x = node.input(0);
  return mean_of(node, x.shape, axes_between(2, x.rank()), true,
                 [&](const Point& p) { return x.at(p); });
}

Outputs global_max_pool(const Node& node) {
  const Operand& x = node.input(0);
  return reduced(node, {"max", Op::max, x.shape, axes_between(2, x.rank())},
                 [&](const Point& p) { return x.at(p); });
}

template <Op kReducer>
Outputs position_of_extreme(const Node& node) {
  const Operand& x = node.input(0);
  const std::size_t axis = node.axis(node.integer("axis", 0), x.rank());
  if (!node.fit_at_least(0, axis, 1)) {
    throw InputError("axis {} has no elements to choose from, since {}", axis, node.describe(0));
  }
  return position_of(node, x, axis, kReducer, node.integer("keepdims", 1) != 0,
                     node.flag("select_last_index"));
}

template <Outputs (*kImport)(const Node&)>
Outputs on_any(const Node& node) {
  return for_any_axes(node, {1, node.input(0).rank()}, kImport);
}

}  // namespace

/// A NaN counts as the extreme, as in NumPy.
Operand position_of(const Node& node, const Operand& x, std::size_t axis, Op reducer, bool keeps,
                    bool last) {
  const Integers axes{static_cast<std::int64_t>(axis)};
  const Operand extreme =
      reduced(node, {"extreme", reducer, x.shape, axes}, [&](const Point& p) { return x.at(p); });
  return reduced(
      node, {"position", last ? Op::max : Op::min, x.shape, axes, keeps}, [&](const Point& p) {
        const Expr found = either(equal(x.at(p), extreme.broadcast_at(p)), is_nan(x.at(p)));
        return select(found, p[axis], last ? 0 : x.shape[axis] - 1);
      });
}

Operand reduced(const Node& node, const Reduction& reduction, const Formula& term) {
  Stage stage{reduction.role, axes_for(shape_after(reduction)), {}, {}, reduction.reducer};
  std::vector<Axis>& steps = stage.reduction_axes;
  Point point;
  for (std::size_t axis = 0; axis < reduction.shape.size(); ++axis) {
    if (contains(reduction.axes, static_cast<std::int64_t>(axis))) {
      steps.push_back({fmt::format("k{}", steps.size()), reduction.shape[axis]});
      point.push_back(variable(steps.back().name));
    } else {
      point.push_back(variable(stage.axes[reduction.keep_axes ? axis : axis - steps.size()].name));
    }
  }
  stage.body = term(point);
  return node.define(stage);
}

Operand mean_of(const Node& node, const Shape& shape, const Integers& axes, bool keep_axes,
                const Formula& term) {
  const Type type = term(Point(shape.size())).type();
  const Type wide = is_float(type) ? type : Type::int64;
  const Operand sum = reduced(node, {"sum", Op::add, shape, axes, keep_axes},
                              [&](const Point& p) { return cast(wide, term(p)); });
  Shape extents;
  for (const std::int64_t axis : axes) {
    extents.push_back(shape[axis]);
  }
  const Expr count = converted(wide, node.product(extents));
  return node.define("mean", sum.shape,
                     [&](const Point& p) { return cast(type, quotient(sum.at(p), count)); });
}

Operators reduction_operators() {
  using enum Takes;
  constexpr std::string_view kReduce = "axes keepdims noop_with_empty_axes";
  constexpr std::string_view kArg = "axis keepdims select_last_index";
  return {
      {"ArgMax", {position_of_extreme<Op::max>, 1, 1, numbers, kArg}},
      {"ArgMin", {position_of_extreme<Op::min>, 1, 1, numbers, kArg}},
      {"GlobalAveragePool", {global_average_pool, 1, 1, floats}},
      {"GlobalMaxPool", {global_max_pool, 1, 1, floats}},
      {"ReduceL1", {on_any<reduce_l1>, 1, 2, numbers, kReduce}},
      {"ReduceL2", {on_any<reduce_l2>, 1, 2, numbers, kReduce}},
      {"ReduceLogSum", {on_any<reduce_log_sum>, 1, 2, floats, kReduce}},
      {"ReduceLogSumExp", {on_any<reduce_log_sum_exp>, 1, 2, floats, kReduce}},
      {"ReduceMax", {on_any<reduce_extreme<Op::max>>, 1, 2, numbers_or_bools, kReduce}},
      {"ReduceMean", {on_any<reduce_mean>, 1, 2, numbers, kReduce}},
      {"ReduceMin", {on_any<reduce_extreme<Op::min>>, 1, 2, numbers_or_bools, kReduce}},
      {"ReduceProd", {on_any<reduce_product>, 1, 2, numbers, kReduce}},
      {"ReduceSum", {on_any<reduce_sum>, 1, 2, numbers, kReduce}},
      {"ReduceSumSquare", {on_any<reduce_squares>, 1, 2, numbers, kReduce}},
  };
}

}  // namespace tunefarm::importer
