// Operators that write updates into a copy of a tensor.
//
// A stage can only gather, so each element looks for the updates that land on it. An index that
// steps evenly along one axis of the updates, as a slice's does, is simply solved for that axis.
// The other axes are searched: from end to end if they are short, and otherwise once sorted.

#include <algorithm>

#include "compiler/ir/affine.h"
#include "compiler/onnx/control.h"
#include "compiler/onnx/operators/lookup.h"
#include "compiler/onnx/operators/searching.h"
#include "support/basics.h"

namespace tunefarm::importer {
namespace {

std::vector<Axis> used_by(const Expr& expr, std::vector<Axis> axes) {
  std::erase_if(axes, [&](const Axis& axis) { return !uses_variable(expr, axis.name); });
  return axes;
}

/// Has each of `values` take in those before it, along the first axis, that have its key.
Operand merged_runs(const Node& node, const Operand& values, Op reducer, const Formula& key) {
  const Expr& length = values.shape[0];
  const auto merge = [&](const Expr& /*step*/, const Outputs& now) {
    const Expr reach = now[1].at({});
    const Operand merged = node.define("merge", values.shape, [&](const Point& p) {
      const Point before = with_axis(p, 0, clamped(p[0] - reach, length));
      return select(all_of({less_equal(reach, p[0]), equal(key(before), key(p))}),
                    binary(reducer, now[0].at(before), now[0].at(p)), now[0].at(p));
    });
    const Operand further = node.define({"state", {}, reach * 2});
    return Round{.carried = {merged, further}, .goes_on = less(further.at({}), length)};
  };
  return repeat(node, endless(), {values, node.define({"state", {}, 1})}, merge).carried[0];
}

class Scatter {
 public:
  /// There is one lookup for each leading axis of the data, all on points of `shape`.
  Scatter(const Node& node, const Shape& shape, const std::vector<Lookup>& lookups)
      : node_(node),
        data_(node.input(0)),
        updates_(node.input_like(2)),
        point_(variables_of(axes_for(data_.shape))),
        indexed_(std::ssize(lookups)),
        ranges_(node.builder().sizes()) {
    for (const Expr& extent : shape) {
      const Axis& axis = steps_.emplace_back(Axis{fmt::format("k{}", steps_.size()), extent});
      ranges_[axis.name] = {0, node.range(extent).high - 1};
      if (extent == 1) {
        solved_.emplace(axis.name, 0);
      }
    }
    std::vector<const Lookup*> unsolved;
    for (const Lookup& lookup : lookups) {
      if (!solve(lookup)) {
        check(node, lookup);
        unsolved.push_back(&lookup);
      }
    }
    for (const Axis& axis : steps_) {
      if (!solved_.contains(axis.name)) {
        searched_.push_back(axis);
      }
    }
    for (const Lookup* lookup : unsolved) {
      const Expr& extent = data_.shape[lookup->axis];
      const Expr index = substitute(lookup->index(variables_of(steps_)), solved_);
      destination_ = destination_ * extent + safe_index(index, extent);
      place_ = place_ * extent + point_[lookup->axis];
      places_ = node.simplified(places_ * extent);
    }
  }

  Operand replace() const {
    if (places_ == 1 && searched_.empty()) {
      return result(select(all_of(inside_), update(), data_.at(point_)));
    }
    const Shape extents = extents_of(searched_);
    const Expr last = search("last", Op::max, row_major(variables_of(searched_), extents), -1);
    const Expr found = Stage{"", searched_, update()}.at(
        indices_at(clamp(last, 0, node_.product(extents) - 1), extents));
    return result(select(less(last, 0), data_.at(point_), found));
  }

  Operand combine(Op reducer) const {
    return result(binary(reducer, data_.at(point_), total(reducer)));
  }

  Operand average() const {
    const Expr count = search("count", Op::add, 1, 0) + 1;
    return result((data_.at(point_) + total(Op::add)) / cast(data_.type, count));
  }

 private:
  /// Succeeds if the index is `start + stride * step` for a step that is still unknown, or only
  /// `start`, and is sure to be in range.
  bool solve(const Lookup& lookup) {
    const auto folded = node_.builder().folder().fold(lookup.index(variables_of(steps_)));
    const auto index = folded ? as_index(simplify(*folded, ranges_), ranges_) : std::nullopt;
    if (!index) {
      return false;
    }
    std::vector<Axis> moving = steps_;
    std::erase_if(moving, [&](const Axis& axis) { return !uses_variable(*index, axis.name); });
    const Axis step = moving.empty() ? Axis{"k", 1} : moving[0];
    const std::optional<std::int64_t> stride =
        moving.empty() ? 1 : stride_in(affine_form(*index, ranges_), step.name);
    if (moving.size() > 1 || solved_.contains(step.name) || !stride ||
        std::abs(*stride) > kMaxElements) {
      return false;
    }
    const Expr& extent = data_.shape[lookup.axis];
    Expr start = node_.simplified(substitute(*index, {{step.name, 0}}));
    start = node_.range(start).high < 0 ? start + extent : start;
    for (const Expr& end : {start, start + (step.extent - 1) * *stride}) {
      if (node_.range(end).low < 0 || node_.range(extent - end).low < 1) {
        return false;
      }
    }
    const Expr distance = *stride > 0 ? point_[lookup.axis] - start : start - point_[lookup.axis];
    const Expr taken = distance / std::abs(*stride);
    if (step.extent != extent) {
      inside_.insert(inside_.end(), {less_equal(0, taken), less(taken, step.extent),
                                     equal(distance % std::abs(*stride), 0)});
    }
    if (!moving.empty()) {
      solved_.emplace(step.name, taken);
    }
    return true;
  }

  /// In terms of the searched axes.
  Expr update() const {
    const Point whole = joined(variables_of(steps_), part(point_, indexed_, data_.rank()));
    return substitute(updates_.at(whole), solved_);
  }

  Expr total(Op reducer) const {
    return search("updates", reducer, update(), identity_of(reducer, data_.type));
  }

  /// Reduces `term` over the updates that land on an element.
  Expr search(const std::string& role, Op reducer, const Expr& term, const Expr& none) const {
    constexpr std::int64_t kFewUpdates = 128;
    constexpr double kMostLoadingSteps = 1e9;
    const Expr body = where_inside(select(equal(destination_, place_), term, none), none);
    const std::vector<Axis> axes = used_by(body, axes_for(data_.shape));
    const Ranges& sizes = node_.builder().sizes();
    const std::int64_t updates = most_points(searched_, sizes);
    const bool is_known = !node_.input(1).varies_with && !term.reads_memory() &&
                          real(most_points(axes, sizes)) * real(updates) <= kMostLoadingSteps;
    return select(all_of(inside_),
                  updates <= kFewUpdates || is_known ? stored(role, body, searched_, reducer)
                                                     : search_sorted(role, reducer, term, none),
                  none);
  }

  /// `value`, where the solved steps that it uses exist.
  Expr where_inside(const Expr& value, const Expr& otherwise) const {
    const std::vector<Axis> axes = used_by(value, axes_for(data_.shape));
    std::vector<Expr> needed = inside_;
    std::erase_if(needed, [&](const Expr& condition) { return !uses_any(condition, axes); });
    return select(all_of(needed), value, otherwise);
  }

  /// Each row of the data that has indices of its own sorts them. A last key is over all others.
  Expr search_sorted(const std::string& role, Op reducer, const Expr& term,
                     const Expr& none) const {
    const Expr count = node_.product(extents_of(searched_));
    const auto listed = [&](const Expr& value, const Expr& otherwise) {
      const Expr body = where_inside(value, otherwise);
      const std::vector<Axis> others = used_by(body, axes_for(data_.shape));
      Stage all{role, searched_, body};
      all.axes.insert(all.axes.end(), others.begin(), others.end());
      return std::pair(
          others, node_.builder().view(node_.define(all), joined({count}, extents_of(others))));
    };
    const auto keyed = listed(destination_, places_);
    const Shape rows = extents_of(keyed.first);
    const Expr row = row_major(variables_of(keyed.first), rows);
    const Operand keys =
        node_.define("keys", {node_.product(rows), count + 1}, [&](const Point& p) {
          return select(less(p[1], count), keyed.second.at(joined({p[1]}, indices_at(p[0], rows))),
                        places_);
        });
    const Operand order = sorted_places(node_, keys);
    const Operand sorted = picked(node_, keys, order);
    const auto [own, terms] = listed(term, none);
    const Expr number = clamped(order.at({row, variable("k")}), count);
    Stage values{role, {}, terms.at(joined({number}, variables_of(own)))};
    const std::vector<Axis> others = values.axes = used_by(values.body, axes_for(data_.shape));
    values.axes.insert(values.axes.begin(), {"k", count + 1});
    const Operand totals = merged_runs(node_, node_.define(values), reducer, [&](const Point& p) {
      return Stage{"", values.axes, sorted.at({row, variable("k")})}.at(p);
    });
    const Expr last =
        clamped(places_passing(node_, sorted, places_).at({row, place_}) - 1, count + 1);
    return stored(role, select(equal(sorted.at({row, last}), place_),
                               totals.at(joined({last}, variables_of(others))), none));
  }

  /// Gives `body` a stage over just those of the data's axes that it changes along.
  Expr stored(const std::string& role, const Expr& body, const std::vector<Axis>& reduced = {},
              Op reducer = Op::add) const {
    const std::vector<Axis> axes = used_by(body, axes_for(data_.shape));
    return node_.define({role, axes, body, reduced, reducer}).at(variables_of(axes));
  }

  Operand result(const Expr& body) const {
    return node_.define({"scatter", axes_for(data_.shape), body});
  }

  const Node& node_;
  const Operand& data_;
  const Operand& updates_;
  Point point_;           ///< In the data.
  std::int64_t indexed_;  ///< How many of its axes have indices.
  Ranges ranges_;
  std::vector<Axis> steps_;  ///< The axes of the indices.
  Bindings solved_;
  std::vector<Axis> searched_;
  std::vector<Expr> inside_;  ///< What the solved steps need to exist.

  /// The other indices, as one number below `places_`: those of an update, and of the point.
  Expr destination_ = 0;
  Expr place_ = 0;
  Expr places_ = 1;
};

Outputs scatter(const Node& node, const Shape& shape, const std::vector<Lookup>& lookups) {
  const std::map<std::string, Op> reducers{
      {"add", Op::add}, {"mul", Op::mul}, {"max", Op::max}, {"min", Op::min}};
  const std::string reduction =
      node.choice("reduction", {"none", "add", "mul", "max", "min", "mean"});
  if (node.input(2).is_empty()) {
    return node.input(0);
  }
  const Scatter writes(node, shape, lookups);
  if (reduction == "none") {
    return writes.replace();
  }
  return reduction == "mean" ? writes.average() : writes.combine(reducers.at(reduction));
}

Outputs scatter_nd(const Node& node) {
  const Operand& x = node.input(0);
  const Operand& indices = node.index_input(1);
  const std::int64_t length =
      indices.rank() == 0 ? -1 : node.fixed(indices.shape.back(), "an index's length");
  if (length < 0 || length > x.rank()) {
    throw InputError("its indices do not fit its data: {}, and {}", node.describe(1),
                     node.describe(0));
  }
  const Shape points = part(indices.shape, 0, indices.rank() - 1);
  const Shape wanted = joined(points, part(x.shape, length, x.rank()));
  if (!node.fit(2, wanted)) {
    throw InputError("its updates {}, but need the shape {}", node.describe(2),
                     node.builder().text(wanted));
  }
  return scatter(node, points, tuple_lookups(node, 0, length));
}

Outputs scatter_elements(const Node& node) {
  const Lookup given = element_lookup(node);
  if (!node.fit(2, given.shape)) {
    throw InputError("its updates must have the shape of its indices, but {}, and {}",
                     node.describe(2), node.describe(1));
  }
  std::vector<Lookup> lookups;
  for (std::size_t axis = 0; axis < given.shape.size(); ++axis) {
    if (axis != given.axis) {
      lookups.push_back({axis, given.shape, [axis](const Point& p) { return p[axis]; }});
    }
  }
  lookups.push_back(given);
  return scatter(node, given.shape, lookups);
}

}  // namespace

Operators scatter_operators() {
  using enum Takes;
  constexpr std::string_view kNote = "Of updates to one element, the last stays.";
  return {
      {"Scatter", {scatter_elements, 9, 3, numbers_or_bools, "axis", kNote}},
      {"ScatterElements", {scatter_elements, 11, 3, numbers_or_bools, "axis reduction", kNote}},
      {"ScatterND", {scatter_nd, 11, 3, numbers_or_bools, "reduction", kNote}},
  };
}

}  // namespace tunefarm::importer
