// Running sums and products.

#include <array>

#include "compiler/onnx/operators.h"

namespace tunefarm::importer {
namespace {

/// Each level runs within blocks of so many, and the next over the ends of those. Even at the
/// largest size, the last has so few that it takes them all at once.
constexpr std::array<std::int64_t, 3> kBlocks{32, 64, 256};

Operand running_from(std::size_t level, const Node& node, const Operand& x, std::size_t axis,
                     Op reducer) {
  const Expr& length = x.shape[axis];
  const bool is_last = level == kBlocks.size() || node.range(length).high <= 2 * kBlocks[level];
  const std::int64_t block = is_last ? kMaxOpenElements : kBlocks[level];
  const std::vector<Axis> axes = axes_for(x.shape);
  const Point p = variables_of(axes);
  const Expr back = variable("k");
  const Expr term = select(less_equal(back, p[axis] % block),
                           x.at(with_axis(p, axis, p[axis] - back)), identity_of(reducer, x.type));
  Operand within = node.define({"running", axes, term, {{"k", minimum(length, block)}}, reducer});
  if (is_last) {
    return within;
  }
  const Operand ends = node.define(
      "ends", with_axis(x.shape, axis, (length + (block - 1)) / block), [&](const Point& q) {
        return within.at(with_axis(q, axis, minimum(q[axis] * block + (block - 1), length - 1)));
      });
  const Expr before = running_from(level + 1, node, ends, axis, reducer)
                          .at(with_axis(p, axis, maximum(p[axis] / block - 1, 0)));
  return node.define(
      {"carry", axes,
       binary(reducer, select(less(p[axis], block), identity_of(reducer, x.type), before),
              within.at(p))});
}

template <Op kReducer>
Outputs cumulative_known(const Node& node) {
  const Operand& x = node.input(0);
  node.scalar(1);
  const std::size_t axis = node.axis(node.known_integers(1)[0], x.rank());
  const auto ordered = [&](const Point& p, std::int64_t lag) {
    return with_axis(p, axis,
                     node.flag("reverse") ? x.shape[axis] - 1 - (p[axis] - lag) : p[axis] - lag);
  };
  const std::int64_t lag = node.flag("exclusive") ? 1 : 0;
  const Operand terms = node.define("terms", x.shape, [&](const Point& p) {
    return select(less(p[axis], lag), identity_of(kReducer, x.type), x.at(ordered(p, lag)));
  });
  const Operand totals = running(node, terms, axis, kReducer);
  return node.define("totals", x.shape, [&](const Point& p) { return totals.at(ordered(p, 0)); });
}

template <Op kReducer>
Outputs cumulative(const Node& node) {
  return for_any_axes(node, {1, node.input(0).rank()}, cumulative_known<kReducer>);
}

}  // namespace

Operand running(const Node& node, const Operand& x, std::size_t axis, Op reducer) {
  return running_from(0, node, x, axis, reducer);
}

Operators running_operators() {
  using enum Takes;
  return {
      {"CumProd", {cumulative<Op::mul>, 26, 2, numbers, "exclusive reverse"}},
      {"CumSum", {cumulative<Op::add>, 11, 2, numbers, "exclusive reverse"}},
  };
}

}  // namespace tunefarm::importer
