// Operators that take parts of tensors, join them, repeat them or fill around them.

#include <algorithm>

#include "compiler/ir/affine.h"
#include "compiler/onnx/fitting.h"
#include "compiler/onnx/operators.h"
#include "support/basics.h"
#include "support/text.h"

namespace tunefarm::importer {
namespace {

/// Past the end of any tensor, and safe to do arithmetic on.
constexpr std::int64_t kFar = 4 * kMaxOpenElements;

Expr tamed(const Node& node, const Expr& value) {
  if (const auto known = value.constant()) {
    return std::clamp(*known, -kFar, kFar);
  }
  return node.simplified(clamp(value, -kFar, kFar));
}

void require_length(const Node& node, const std::string& what, const Shape& list,
                    std::size_t length) {
  if (list.size() != length) {
    throw InputError("{} is {}, but needs {}, as its input {}", what, node.builder().text(list),
                     counted(static_cast<std::int64_t>(length), "value"), node.describe(0));
  }
}

Shape required_list(const Node& node, const std::string& name, std::size_t index,
                    std::int64_t since) {
  const std::optional<Shape> list = node.list(name, index, since);
  if (!list) {
    throw InputError("it has no {}", name);
  }
  return *list;
}

Expr from_start(const Node& node, const Expr& given, const Expr& extent) {
  const Expr position = tamed(node, given);
  const Range range = node.range(position);
  if (range.low < 0 && range.high >= 0) {
    return select(less(position, 0), position + extent, position);
  }
  return range.low < 0 ? position + extent : position;
}

/// What a slice takes of one axis.
struct Cut {
  Expr count;
  Expr index;
};

Cut cut_of(const Node& node, const Expr& extent, const std::array<Expr, 3>& given,
           const Expr& place) {
  const Expr step = tamed(node, given[2]);
  node.require(negation(equal(step, 0)), "its steps must not hold a 0");
  const auto by_direction = [&](const Expr& forward, const Expr& back) {
    return step.constant() ? (step.integer() > 0 ? forward : back)
                           : select(less(0, step), forward, back);
  };
  const Expr last = by_direction(extent, extent - 1);
  const Expr start = clamp(from_start(node, given[0], extent), 0, last);
  const Expr end = clamp(from_start(node, given[1], extent), by_direction(0, -1), last);
  const Expr stride = by_direction(step, 0 - step);
  const Expr count =
      node.simplified(maximum((by_direction(end - start, start - end) + (stride - 1)) / stride, 0));
  const Expr index = start + place * step;
  return {node.extent(count, extent), is_formula(count) ? index : clamped(index, extent)};
}

Outputs slice_known(const Node& node) {
  const Operand& x = node.input(0);
  const Shape starts = required_list(node, "starts", 1, 10);
  const Shape ends = required_list(node, "ends", 2, 10);
  const Integers first_axes = axes_between(0, std::ssize(starts));
  const Shape given =
      node.list("axes", 3, 10).value_or(Shape(first_axes.begin(), first_axes.end()));
  const Shape steps = node.list("steps", 4, 10).value_or(Shape(starts.size(), 1));
  require_length(node, "ends", ends, starts.size());
  require_length(node, "axes", given, starts.size());
  require_length(node, "steps", steps, starts.size());

  Shape shape = x.shape;
  Point indices = variables_of(axes_for(shape));
  const Integers axes = node.axes(given, x.rank());
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const Cut cut =
        cut_of(node, x.shape[axes[i]], {starts[i], ends[i], steps[i]}, indices[axes[i]]);
    shape[axes[i]] = cut.count;
    indices[axes[i]] = cut.index;
  }
  return node.define({"slice", axes_for(shape), x.at(indices)});
}

Outputs slice(const Node& node) {
  return for_any_axes(node, {3, node.input(0).rank(), true}, slice_known);
}

Shape split_sizes(const Node& node, const Expr& extent) {
  const auto count = static_cast<std::int64_t>(node.output_count());
  if (node.integer("num_outputs", count) != count) {
    throw InputError("num_outputs is {}, but it has {}", node.integer("num_outputs"),
                     counted(count, "output"));
  }
  if (const std::optional<Shape> given = node.list("split", 1, 13)) {
    return *given;
  }
  // From opset 18 on, the last part may be shorter.
  const Expr each = node.simplified((extent + (count - 1)) / count);
  Shape sizes(count, each);
  if (node.opset() >= 18) {
    sizes.back() = node.simplified(extent - each * (count - 1));
  }
  return sizes;
}

Outputs split(const Node& node) {
  const std::size_t axis = node.axis(node.integer("axis", 0), node.input(0).rank());
  const Shape sizes = split_sizes(node, node.input(0).shape[axis]);
  if (sizes.size() != node.output_count()) {
    throw InputError("it has {} outputs, but the sizes {}", node.output_count(),
                     node.builder().text(sizes));
  }
  return split_input(node, axis, sizes);
}

Outputs concat(const Node& node) {
  return joined_inputs(node, node.axis(node.integer("axis"), node.input(0).rank()));
}

Outputs expand(const Node& node) {
  Operand x = node.input(0);
  const Shape wanted = node.sizes(1);
  Operand blank{"", x.type, wanted};
  const std::optional<Shape> shape = broadcast_together(node, {&x, &blank});
  if (!shape) {
    throw InputError(
        "its input does not broadcast with the shape {}: {}\nonly an axis of 1 can grow",
        node.builder().text(wanted), node.describe(0));
  }
  if (*shape == x.shape) {
    return x;
  }
  return node.define("expand", *shape, [&](const Point& p) { return x.broadcast_at(p); });
}

Outputs tile(const Node& node) {
  const Operand& x = node.input(0);
  const Shape repeats = node.sizes(1);
  require_length(node, "repeats", repeats, x.shape.size());
  node.builder().check_limits(repeats);
  Shape shape;
  Point indices = variables_of(axes_for(x.shape));
  for (std::size_t axis = 0; axis < repeats.size(); ++axis) {
    shape.push_back(x.shape[axis] * repeats[axis]);
    node.builder().check_limits(
        {x.shape[axis], repeats[axis]});  // Before simplifying could wrap it.
    indices[axis] = repeats[axis] == 1 ? indices[axis] : indices[axis] % x.shape[axis];
  }
  return node.define({"tile", axes_for(shape), x.at(indices)});
}

/// Where `index`, which may lie outside an axis of `extent`, takes its value from.
Expr padded_index(const std::string& mode, const Expr& index, const Expr& extent) {
  if (mode == "reflect") {
    const Expr period = 2 * extent - 2;
    return minimum(index % period, period - index % period);
  }
  return mode == "wrap" ? index % extent : clamp(index, 0, extent - 1);
}

Expr pad_value(const Node& node) {
  if (node.has_input(2) && !node.input(2).is_empty()) {
    node.input_like(2);
    return node.scalar(2);
  }
  const Expr given = literal(Type::float32, node.real("value", 0));
  return node.has("value") ? cast(node.input(0).type, given) : literal(node.input(0).type, 0);
}

Outputs pad_known(const Node& node) {
  const Operand& x = node.input(0);
  const std::string mode = node.choice("mode", {"constant", "reflect", "edge", "wrap"});
  const Shape pads = required_list(node, "pads", 1, 11);
  const Integers axes =
      node.has_input(3) ? node.axes(node.indices(3), x.rank()) : axes_between(0, x.rank());
  require_length(node, "pads", pads, 2 * axes.size());
  Shape shape = x.shape;
  Point indices = variables_of(axes_for(shape));
  std::vector<Expr> inside;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const Expr before = tamed(node, pads[i]);
    const Expr after = tamed(node, pads[axes.size() + i]);
    const Expr& extent = x.shape[axes[i]];
    Expr& index = indices[axes[i]];
    shape[axes[i]] = node.extent(before + extent + after);
    index = index - before;
    if (is_formula(before + after) && node.range(before).high <= 0 && node.range(after).high <= 0) {
      continue;
    }
    // A negative pad crops, and the other side repeats only what is left.
    const Expr cropped = maximum(0 - before, 0);
    const Expr left = extent - cropped + minimum(after, 0);
    if (mode == "constant") {
      inside.insert(inside.end(), {less_equal(0, index), less(index, extent)});
    } else {
      node.require(less(0, left), fmt::format("axis {} has nothing to repeat", axes[i]));
      index = cropped + padded_index(mode, index - cropped, left);
      index = node.range(left).low > 0 ? index : clamped(index, extent);
    }
  }
  return node.define(
      {"pad", axes_for(shape), select(all_of(inside), x.at(indices), pad_value(node))});
}

Outputs pad(const Node& node) {
  return for_any_axes(node, {3, node.input(0).rank(), true}, pad_known);
}

Outputs triangle(const Node& node) {
  const Operand& x = node.input(0);
  if (x.rank() < 2) {
    throw InputError("its input {}, but needs at least 2 axes", node.describe(0));
  }
  const Expr shift = node.has_input(1) ? converted(Type::int64, node.scalar(1)) : 0;
  return node.define("triangle", x.shape, [&](const Point& p) {
    const Expr diagonal = p.back() - p[p.size() - 2];
    const bool upper = node.integer("upper", 1) != 0;
    return select(upper ? less_equal(shift, diagonal) : less_equal(diagonal, shift), x.at(p),
                  literal(x.type, 0));
  });
}

Operand side_by_side(const Node& node, std::vector<Operand> parts, std::size_t axis) {
  // LLVM takes quadratic time over one function with many inputs, so they are joined in batches.
  constexpr std::ptrdiff_t kMostAtOnce = 32;
  while (std::ssize(parts) > kMostAtOnce) {
    std::vector<Operand> batches;
    for (auto first = parts.begin(); first != parts.end();) {
      const auto last = first + std::min(kMostAtOnce, parts.end() - first);
      batches.push_back(side_by_side(node, {std::exchange(first, last), last}, axis));
    }
    parts = std::move(batches);
  }
  const Point point = variables_of(axes_for(parts[0].shape));
  Shape ends;
  std::vector<Expr> values;
  Expr offset = 0;
  for (const Operand& x : parts) {
    if (x.shape[axis] != 0) {
      values.push_back(x.at(with_axis(point, axis, x.shape[axis] == 1 ? 0 : point[axis] - offset)));
      ends.push_back(offset = node.simplified(offset + x.shape[axis]));
    }
  }
  return node.define({"concat", axes_for(with_axis(parts[0].shape, axis, offset)),
                      values.empty() ? parts[0].at(point) : piecewise(point[axis], ends, values)});
}

}  // namespace

Operand concatenated(const Node& node, const std::vector<Operand>& parts, std::size_t axis) {
  const auto join = [&] { return side_by_side(node, parts, axis); };
  return parts.size() == 2 ? node.builder().continued(parts[0], parts[1], axis, join) : join();
}

Outputs split_input(const Node& node, std::size_t axis, Shape sizes) {
  const Operand& x = node.input(0);
  Expr total = 0;
  for (Expr& size : sizes) {
    size = node.extent(size, x.shape[axis]);
    total = node.simplified(total + size);
  }
  if (!node.fit_axis(0, axis, total)) {
    throw InputError("its {} outputs of the sizes {} do not add up to axis {} of its input: {}",
                     sizes.size(), node.builder().text(sizes), axis, node.describe(0));
  }
  Outputs parts;
  Expr offset = 0;
  for (const Expr& size : sizes) {
    parts.push_back(node.define("split", with_axis(x.shape, axis, size), [&](const Point& p) {
      return x.at(with_axis(p, axis, p[axis] + offset));
    }));
    offset = node.simplified(offset + size);
  }
  return parts;
}

Operand joined_inputs(const Node& node, std::size_t axis) {
  const Operand& first = node.input(0);
  Shape common = first.shape;
  for (std::size_t i = 1; i < node.input_count(); ++i) {
    const Shape& own = node.input_like(i).shape;
    for (std::size_t other = 0; other < std::min(own.size(), common.size()); ++other) {
      common[other] = own[other] != 0 && is_plainer(node, own[other], common[other])
                          ? own[other]
                          : common[other];
    }
  }
  std::vector<Operand> parts;
  for (std::size_t i = 0; i < node.input_count(); ++i) {
    if (node.input(i).rank() != first.rank() ||
        !node.fit(i, with_axis(common, axis, node.input(i).shape[axis]))) {
      throw InputError("its inputs may differ only on axis {}, but {}, and {}", axis,
                       node.describe(0), node.describe(i == 0 ? node.input_count() - 1 : i));
    }
    parts.push_back(node.input(i));
  }
  return concatenated(node, parts, axis);
}

Expr piecewise(const Expr& index, const Shape& ends, const std::vector<Expr>& values) {
  const std::int64_t count = std::ssize(values);
  if (count == 1) {
    return values[0];
  }
  const std::int64_t half = count / 2;
  return select(less(index, ends[half - 1]), piecewise(index, ends, part(values, 0, half)),
                piecewise(index, part(ends, half, count), part(values, half, count)));
}

Operators slice_operators() {
  using enum Takes;
  return {
      {"Concat", {concat, 4, kMaxNodeOperands, anything, "axis"}},
      {"Expand", {expand, 8, 2, anything}},
      {"Pad", {pad, 2, 4, anything, "mode pads value"}},
      {"Slice",
       {slice, 1, 5, anything, "axes ends starts",
        "With a negative step, the largest int64 as an end gives nothing, as the specification "
        "says."}},
      {"Split", {split, 2, 2, anything, "axis num_outputs split"}},
      {"Tile", {tile, 6, 2, anything}},
      {"Trilu", {triangle, 14, 2, anything, "upper"}},
  };
}

}  // namespace tunefarm::importer
