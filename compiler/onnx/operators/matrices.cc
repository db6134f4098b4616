// Operators on whole matrices.

#include "compiler/onnx/control.h"
#include "compiler/onnx/operators.h"
#include "compiler/onnx/tensors.h"

namespace tunefarm::importer {
namespace {

Outputs eye_like(const Node& node) {
  if (node.input(0).rank() != 2) {
    throw InputError("its input {}, but must be a matrix", node.describe(0));
  }
  const Type type = node.has("dtype") ? type_from_onnx(node.integer("dtype")) : node.given_type(0);
  const std::int64_t diagonal =
      std::clamp(node.integer("k", 0), -kMaxOpenElements, kMaxOpenElements);
  return node.define("eye", node.input(0).shape,
                     [&](const Point& p) { return cast(type, equal(p[1] - p[0], diagonal)); });
}

/// Gauss's elimination. Each round takes the largest entry that is left in a column as its pivot.
Outputs determinant(const Node& node) {
  const std::int64_t rank = node.input(0).rank();
  if (rank < 2 || !node.match(0, rank - 2, 0, rank - 1)) {
    throw InputError("its input {}, but must be square matrices", node.describe(0));
  }
  const Shape batch = part(node.input(0).shape, 0, rank - 2);
  const Expr order = node.input(0).shape.back();
  const Shape shape{node.product(batch), order, order};
  const Expr zero = literal(node.input(0).type, 0);
  const auto eliminate = [&](const Expr& step, const Outputs& now) {
    const Operand& a = now[0];
    const Expr k = clamped(step, order);
    const Operand sizes = node.define("sizes", part(shape, 0, 2), [&](const Point& p) {
      return select(less(p[1], k), number(zero, -1), absolute(a.at({p[0], p[1], k})));
    });
    const Operand best = position_of(node, sizes, 1, Op::max, false);
    const auto pivot = [&](const Expr& matrix, const Expr& column) {
      return a.at({matrix, clamped(best.at({matrix}), order), column});
    };
    const Operand rest = node.define("eliminate", shape, [&](const Point& p) {
      const Expr row = select(equal(p[1], best.at({p[0]})), k, p[1]);
      const Expr factor =
          select(equal(pivot(p[0], k), zero), zero, a.at({p[0], row, k}) / pivot(p[0], k));
      return a.at({p[0], row, p[2]}) - factor * pivot(p[0], p[2]);
    });
    return Round{{rest, node.define("product", {shape[0]}, [&](const Point& p) {
                    return now[1].at(p) *
                           select(equal(best.at(p), k), pivot(p[0], k), zero - pivot(p[0], k));
                  })}};
  };
  const Outputs start{reshaped(node, node.input(0), shape),
                      node.define({"fill", axes_for({shape[0]}), number(zero, 1)})};
  return reshaped(node, repeat(node, order, start, eliminate).carried[1], batch);
}

}  // namespace

Operators matrix_operators() {
  using enum Takes;
  return {
      {"Det", {determinant, 11, 1, floats}},
      {"EyeLike", {eye_like, 9, 1, convertibles, "dtype k"}},
  };
}

}  // namespace tunefarm::importer
