// Operators whose results are made from shapes and constants.

#include <algorithm>

#include "compiler/onnx/operators.h"

namespace tunefarm::importer {
namespace {

Outputs constant(const Node& node) {
  return node.constant_value();
}

Outputs constant_of_shape(const Node& node) {
  Expr value = literal(Type::float32, 0);
  if (node.has("value")) {
    const Operand given = node.constant_value();
    if (node.product(given.shape) != 1) {
      throw InputError("its attribute value must hold one element");
    }
    value = given.at(Point(given.shape.size()));
  }
  return node.define({"fill", axes_for(node.sizes(0)), value});
}

Outputs shape(const Node& node) {
  const Operand& x = node.input(0);
  const auto bound = [&](std::int64_t given) {
    return std::clamp<std::int64_t>(given < 0 ? given + x.rank() : given, 0, x.rank());
  };
  const Shape extents =
      part(x.shape, bound(node.integer("start", 0)), bound(node.integer("end", x.rank())));
  const Integers ends = axes_between(1, std::ssize(extents) + 1);
  return node.define("shape", {std::ssize(extents)}, [&](const Point& p) {
    return extents.empty() ? 0 : piecewise(p[0], {ends.begin(), ends.end()}, extents);
  });
}

Outputs size(const Node& node) {
  return node.define({"size", {}, node.product(node.input(0).shape)});
}

Expr steps_of_range(const Node& node, const Expr& start, const Expr& limit, const Expr& delta) {
  const auto first = as_index(start, node.builder().sizes());
  const auto last = as_index(limit, node.builder().sizes());
  const auto step = as_index(delta, node.builder().sizes());
  const auto is_sane = [&](const std::optional<Expr>& x) {
    constexpr std::int64_t kMost = std::int64_t{1} << 58;
    return x && node.range(*x).low > -kMost && node.range(*x).high < kMost;
  };
  node.require(negation(equal(delta, number(delta, 0))), "its delta must not be 0");
  if (is_sane(first) && is_sane(last) && is_sane(step) && step->constant()) {
    const std::int64_t stride = std::abs(step->integer());
    const Expr distance = step->integer() > 0 ? *last - *first : *first - *last;
    return maximum((distance + (stride - 1)) / stride, 0);
  }
  const Type wide = is_float(start.type()) ? Type::float64 : Type::int64;
  const Expr back = (cast(wide, start) - cast(wide, limit)) / cast(wide, delta);
  return node.extent(0 - clamp(cast(Type::int64, is_float(wide) ? unary(Op::floor, back) : back),
                               -kMaxOpenElements, 0));
}

Outputs range(const Node& node) {
  const auto known = [&](std::size_t index) {
    node.input_like(index);
    node.scalar(index);
    return node.values(index)[0];
  };
  const Expr start = known(0);
  const Expr delta = known(2);
  // Whole numbers are indices, which later operators may solve for. Others may have been learned.
  const Expr first = is_float(start.type()) ? node.scalar(0) : start;
  const Expr step = is_float(start.type()) ? node.scalar(2) : delta;
  return node.define("range", {steps_of_range(node, start, known(1), delta)},
                     [&](const Point& p) { return first + cast(first.type(), p[0]) * step; });
}

}  // namespace

Operators generator_operators() {
  using enum Takes;
  return {
      {"Constant",
       {constant, 1, 0, anything, "value value_float value_floats value_int value_ints",
        "Not sparse."}},
      {"ConstantOfShape", {constant_of_shape, 9, 1, anything, "value"}},
      {"Range", {range, 11, 3, numbers, "stash_type"}},
      {"Shape", {shape, 1, 1, anything, "start end"}},
      {"Size", {size, 1, 1, anything}},
  };
}

}  // namespace tunefarm::importer
