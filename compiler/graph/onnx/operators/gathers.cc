// Operators whose indices are data.

#include <algorithm>

#include "compiler/graph/onnx/operators.h"

namespace tunefarm::importer {
namespace {

/// Indices into one axis of the node's first input.
struct Lookup {
  std::size_t axis;
  Shape shape;  ///< Of the points that `index` is defined on.
  Formula index;
};

Expr is_inside(const Expr& index, const Expr& extent) {
  return all_of({less_equal(0 - extent, index), less(index, extent)});
}

/// Whether every index is known now, and in range. Refuses one that is known not to be.
bool check_now(const Node& node, const Lookup& lookup, const IndexCheck& words) {
  constexpr std::int64_t kMostIndices = 4096;
  const auto count = node.product(lookup.shape).constant();
  if (node.input(1).varies_with || !count || *count > kMostIndices) {
    return false;
  }
  for (std::int64_t number = 0; number < *count; ++number) {
    Point point;
    std::int64_t rest = number;
    for (const Expr& extent : lookup.shape) {
      point.emplace_back(rest % extent.integer());
      rest /= extent.integer();
    }
    const auto index = node.builder().folder().fold_if_quick(lookup.index(point));
    if (!index) {
      return false;
    }
    const Expr inside = node.simplified(is_inside(*index, node.input(0).shape[lookup.axis]));
    if (inside.constant() == 0) {
      throw InputError("its input {} holds the index {}, but {}", node.name(1),
                       node.builder().text(*index), words.limit);
    }
    if (!inside.constant()) {
      return false;
    }
  }
  return true;
}

/// Makes an index out of range an error, now if that can be told and otherwise in each run.
void check(const Node& node, const Lookup& lookup) {
  const Expr& extent = node.input(0).shape[lookup.axis];
  IndexCheck words{"", node.label() + ": its input " + node.name(1),
                   fmt::format("axis {} of {} has the size {}", lookup.axis, node.name(0),
                               node.builder().text(extent))};
  if (node.input(1).is_empty() || check_now(node, lookup, words)) {
    return;
  }
  const Expr none = lowest(Type::int64);
  const Reduction all{"check", Op::max, lookup.shape, axes_between(0, std::ssize(lookup.shape)),
                      false};
  words.stage = reduced(node, all, [&](const Point& p) {
                  const Expr index = lookup.index(p);
                  return select(is_inside(index, extent), none, maximum(index, none.integer() + 1));
                }).tensor;
  node.builder().add_check(words);
}

/// `index`, counted from the start and kept within `extent`.
Expr safe_index(const Expr& index, const Expr& extent) {
  return clamp(select(less(index, 0), index + extent, index), 0, extent - 1);
}

Formula indices_of(const Node& node) {
  return [&indices = node.index_input(1)](const Point& p) {
    return converted(Type::int64, indices.at(p));
  };
}

Outputs gather(const Node& node) {
  const Operand& x = node.input(0);
  const auto axis = static_cast<std::int64_t>(node.axis(node.integer("axis", 0), x.rank()));
  const Lookup lookup{static_cast<std::size_t>(axis), node.input(1).shape, indices_of(node)};
  check(node, lookup);
  const std::int64_t end = axis + std::ssize(lookup.shape);
  const Shape shape =
      joined(joined(part(x.shape, 0, axis), lookup.shape), part(x.shape, axis + 1, x.rank()));
  return node.define("gather", shape, [&](const Point& p) {
    const Expr index = safe_index(lookup.index(part(p, axis, end)), x.shape[axis]);
    return x.at(joined(joined(part(p, 0, axis), {index}), part(p, end, std::ssize(p))));
  });
}

Outputs gather_elements(const Node& node) {
  const Operand& x = node.input(0);
  const Lookup lookup{node.axis(node.integer("axis", 0), x.rank()), node.input(1).shape,
                      indices_of(node)};
  bool fits = lookup.shape.size() == x.shape.size();
  for (std::size_t axis = 0; fits && axis < x.shape.size(); ++axis) {
    fits = axis == lookup.axis || node.range(x.shape[axis] - lookup.shape[axis]).low >= 0;
  }
  if (!fits) {
    throw InputError(
        "its indices must have the axes of its data, and only axis {} may be longer: "
        "{}, and {}",
        lookup.axis, node.describe(0), node.describe(1));
  }
  check(node, lookup);
  return node.define("gather", lookup.shape, [&](const Point& p) {
    return x.at(with_axis(p, lookup.axis, safe_index(lookup.index(p), x.shape[lookup.axis])));
  });
}

Outputs gather_nd(const Node& node) {
  const Operand& x = node.input(0);
  const Operand& indices = node.index_input(1);
  const std::int64_t batch = node.integer("batch_dims", 0);
  const std::int64_t points = indices.rank() - 1;
  const std::int64_t depth = points < 0 ? 0 : node.fixed(indices.shape.back(), "an index's length");
  if (batch < 0 || batch > points || depth < 1 || batch + depth > x.rank() ||
      part(x.shape, 0, batch) != part(indices.shape, 0, batch)) {
    throw InputError("its indices do not fit its data with batch_dims = {}: {}, and {}", batch,
                     node.describe(0), node.describe(1));
  }
  std::vector<Lookup> lookups;
  for (std::int64_t i = 0; i < depth; ++i) {
    lookups.push_back({static_cast<std::size_t>(batch + i), part(indices.shape, 0, points),
                       [&node, i](const Point& p) { return indices_of(node)(joined(p, {i})); }});
    check(node, lookups.back());
  }
  const Shape shape =
      joined(part(indices.shape, 0, points), part(x.shape, batch + depth, x.rank()));
  return node.define("gather", shape, [&](const Point& p) {
    Point source = part(p, 0, batch);
    for (const Lookup& lookup : lookups) {
      source.push_back(safe_index(lookup.index(part(p, 0, points)), x.shape[lookup.axis]));
    }
    return x.at(joined(source, part(p, points, std::ssize(p))));
  });
}

}  // namespace

Operators gather_operators() {
  using enum Takes;
  return {
      {"Gather", {gather, 1, 2, anything, "axis"}},
      {"GatherElements", {gather_elements, 11, 2, anything, "axis"}},
      {"GatherND", {gather_nd, 11, 2, anything, "batch_dims"}},
  };
}

}  // namespace tunefarm::importer
