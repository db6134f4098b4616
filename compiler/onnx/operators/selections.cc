// Operators that keep as many elements as the data has of some kind.

#include "compiler/onnx/control.h"
#include "compiler/onnx/operators/searching.h"

namespace tunefarm::importer {
namespace {

Operand flat(const Node& node, const Operand& x) {
  return reshaped(node, x, {node.product(x.shape)});
}

/// The slices of `x` at `places` along `axis`.
Operand slices_at(const Node& node, const Operand& x, std::size_t axis, const Operand& places) {
  return node.define("gather", with_axis(x.shape, axis, places.shape.back()), [&](const Point& p) {
    return x.at(with_axis(p, axis, clamped(places.broadcast_at({0, p[axis]}), x.shape[axis])));
  });
}

Outputs non_zero(const Node& node) {
  const Operand& x = node.input(0);
  const Operand all = flat(node, x);
  const Operand places = places_where(
      node, all.shape[0], [&](const Expr& i) { return cast(Type::boolean, all.at({i})); });
  const Integers ends = axes_between(1, x.rank() + 1);
  return node.define("indices", {x.rank(), places.shape[0]}, [&](const Point& p) {
    return ends.empty() ? 0
                        : piecewise(p[0], {ends.begin(), ends.end()},
                                    indices_at(places.at({p[1]}), x.shape));
  });
}

Outputs compress(const Node& node) {
  const Operand x = node.has("axis") ? node.input(0) : flat(node, node.input(0));
  const std::size_t axis = node.axis(node.integer("axis", 0), x.rank());
  const Operand& keeps = node.input(1);
  if (keeps.type != Type::boolean || keeps.rank() != 1) {
    throw InputError("its condition {}, but must be a list of bool", node.describe(1));
  }
  const Expr length = node.simplified(minimum(keeps.shape[0], x.shape[axis]));
  return slices_at(node, x, axis,
                   places_where(node, length, [&](const Expr& i) { return keeps.at({i}); }));
}

/// The places of the rows of `keys` in rising order, as one row. A sort keeps equal keys in order,
/// so it takes the columns from the last to the first.
Operand sorted_rows(const Node& node, const Operand& keys) {
  const Shape shape{1, keys.shape[0]};
  const Expr& columns = keys.shape[1];
  const auto by_column = [&](const Expr& step, const Outputs& now) {
    const Operand column = node.define("column", shape, [&](const Point& p) {
      return keys.at({clamped(now[0].at(p), shape[1]), clamped(columns - 1 - step, columns)});
    });
    return Round{picked(node, now[0], sorted_places(node, column))};
  };
  const Operand start = node.define("places", shape, [](const Point& p) { return p[1]; });
  return columns == 1 ? by_column(0, start).carried[0]
                      : repeat(node, columns, start, by_column).carried[0];
}

Outputs unique(const Node& node) {
  const Operand x = node.has("axis") ? node.input(0) : flat(node, node.input(0));
  const std::size_t axis = node.axis(node.integer("axis", 0), x.rank());
  const Expr& length = x.shape[axis];
  const Operand rows = reshaped(node, moved(node, x, static_cast<std::int64_t>(axis), 0),
                                {length, node.product(with_axis(x.shape, axis, 1))});
  const Operand keys =
      node.define("keys", rows.shape, [&](const Point& p) { return order_key(rows.at(p)); });
  const Operand order = sorted_rows(node, keys);
  const auto key_at = [&](const Expr& rank, const Expr& column) {
    return keys.at({clamped(order.at({0, maximum(rank, 0)}), length), column});
  };
  const Operand is_new = reduced(
      node, {"differs", Op::max, {1, length, keys.shape[1]}, {2}, false}, [&](const Point& p) {
        return cast(
            Type::int64,
            either(equal(p[1], 0), negation(equal(key_at(p[1], p[2]), key_at(p[1] - 1, p[2])))));
      });
  const Operand found =
      places_where(node, length, [&](const Expr& i) { return less(0, is_new.at({0, i})); });
  const Expr& count = found.shape[0];
  const Operand starts = reshaped(node, found, {1, count});
  Operand firsts = picked(node, order, starts);
  Operand counts = node.define("counts", starts.shape, [&](const Point& p) {
    return select(less(p[1] + 1, count), starts.at({0, minimum(p[1] + 1, count - 1)}), length) -
           starts.at(p);
  });
  const Operand seen = running(node, is_new, 1, Op::add);
  Operand groups =
      node.define("groups", seen.shape, [&](const Point& p) { return seen.at(p) - 1; });
  if (node.integer("sorted", 1) == 0) {
    const Operand by_appearance = sorted_places(node, firsts);
    firsts = picked(node, firsts, by_appearance);
    counts = picked(node, counts, by_appearance);
    groups = picked(node, sorted_places(node, by_appearance), groups);
  }
  const Operand inverse =
      node.wants_output(2) ? picked(node, groups, sorted_places(node, order)) : groups;
  return {slices_at(node, x, axis, firsts), flat(node, firsts), flat(node, inverse),
          flat(node, counts)};
}

}  // namespace

Operators selection_operators() {
  using enum Takes;
  return {
      {"Compress", {compress, 9, 2, anything, "axis"}},
      {"NonZero", {non_zero, 9, 1, numbers_or_bools}},
      {"Unique", {unique, 11, 1, numbers_or_bools, "axis sorted"}},
  };
}

}  // namespace tunefarm::importer
