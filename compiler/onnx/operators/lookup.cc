#include "compiler/onnx/operators/lookup.h"

#include "compiler/onnx/operators.h"

namespace tunefarm::importer {
namespace {

Expr is_inside(const Expr& index, const Expr& extent) {
  return all_of({less_equal(0 - extent, index), less(index, extent)});
}

/// Whether every index is known now, and in range. Refuses one that is known not to be.
bool check_now(const Node& node, const Lookup& lookup, const action::CheckIndex& words) {
  constexpr std::int64_t kMostIndices = 4096;
  const auto count = node.product(lookup.shape).constant();
  if (node.input(lookup.indices).varies_with || !count || *count > kMostIndices) {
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
    const Expr inside =
        node.simplified(is_inside(*index, node.input(lookup.data).shape[lookup.axis]));
    if (inside.constant() == 0) {
      throw InputError("its input {} holds the index {}, but {}", node.name(lookup.indices),
                       node.builder().text(*index), words.limit);
    }
    if (!inside.constant()) {
      return false;
    }
  }
  return true;
}

}  // namespace

void check(const Node& node, const Lookup& lookup) {
  const Expr& extent = node.input(lookup.data).shape[lookup.axis];
  action::CheckIndex words{"", node.label() + ": its input " + node.name(lookup.indices),
                           fmt::format("axis {} of {} has the size {}", lookup.axis,
                                       node.name(lookup.data), node.builder().text(extent))};
  if (node.input(lookup.indices).is_empty() || check_now(node, lookup, words)) {
    return;
  }
  const Expr none = lowest(Type::int64);
  Reduction all{"check", Op::max, {}, axes_between(0, std::ssize(lookup.shape)), false};
  const std::vector<Axis> axes = axes_for(lookup.shape);
  for (const Expr any = lookup.index(variables_of(axes)); const Axis& axis : axes) {
    all.shape.push_back(uses_variable(any, axis.name) ? axis.extent : minimum(axis.extent, 1));
  }
  words.stage = reduced(node, all, [&](const Point& p) {
                  const Expr index = lookup.index(p);
                  return select(is_inside(index, extent), none, maximum(index, none.integer() + 1));
                }).tensor;
  node.builder().add_check(words);
}

Expr safe_index(const Expr& index, const Expr& extent) {
  return clamp(select(less(index, 0), index + extent, index), 0, extent - 1);
}

Formula indices_of(const Node& node, std::size_t input) {
  // A lone index picks a slice, so like a Slice's bounds, it is part of the model's structure.
  return [&node, &indices = node.index_input(input)](const Point& p) {
    const bool is_lone = !indices.varies_with && node.product(indices.shape) == 1;
    const Expr index = indices.at(is_lone ? Point(p.size()) : p);
    return converted(Type::int64, is_lone
                                      ? node.builder().folder().fold_if_quick(index).value_or(index)
                                      : index);
  };
}

std::vector<Lookup> tuple_lookups(const Node& node, std::int64_t first, std::int64_t length) {
  const Operand& indices = node.index_input(1);
  std::vector<Lookup> lookups;
  lookups.reserve(length);
  for (std::int64_t i = 0; i < length; ++i) {
    lookups.push_back({static_cast<std::size_t>(first + i),
                       part(indices.shape, 0, indices.rank() - 1),
                       [&node, i](const Point& p) { return indices_of(node)(joined(p, {i})); }});
  }
  return lookups;
}

Lookup element_lookup(const Node& node) {
  const Operand& x = node.input(0);
  const std::size_t along = node.axis(node.integer("axis", 0), x.rank());
  const Shape& shape = node.index_input(1).shape;
  bool fits = shape.size() == x.shape.size();
  for (std::size_t axis = 0; fits && axis < x.shape.size(); ++axis) {
    fits = axis == along || node.range(x.shape[axis] - shape[axis]).low >= 0 ||
           (shape[axis].constant() ? node.fit_at_least(0, axis, shape[axis].integer())
                                   : node.match(0, axis, 1, axis));
  }
  if (!fits) {
    throw InputError(
        "its indices must have the axes of its data, and only axis {} may be longer: "
        "{}, and {}",
        along, node.describe(0), node.describe(1));
  }
  return {along, shape,
          [&node](const Point& p) { return node.builder().unexpanded(indices_of(node)(p)); }};
}

}  // namespace tunefarm::importer
