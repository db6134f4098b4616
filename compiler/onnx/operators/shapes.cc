// Operators that keep every element, and change only how they are arranged.

#include <algorithm>
#include <ranges>

#include "compiler/ir/affine.h"
#include "compiler/onnx/fitting.h"
#include "compiler/onnx/operators.h"
#include "support/basics.h"
#include "support/text.h"

namespace tunefarm::importer {
namespace {

/// The indices of the element at `position` of a row-major tensor.
Point unflattened(const Node& node, Expr position, const Shape& shape) {
  Point indices(shape.size());
  Expr stride = 1;
  for (std::int64_t axis = std::ssize(shape) - 1; axis >= 0; --axis) {
    const bool leads = node.product(part(shape, 0, axis)) == 1;
    indices[axis] =
        shape[axis] == 1 ? 0 : (leads ? position / stride : position / stride % shape[axis]);
    if (shape[axis].constant()) {
      stride = stride * shape[axis];
    } else {  // One symbolic divisor at a time, which the normal form can undo.
      position = position / std::exchange(stride, 1) / shape[axis];
    }
  }
  return indices;
}

/// The indices in `from` of `point` in `to`. Axes are matched in the shortest runs that hold
/// equally many elements, so an axis that the reshape leaves alone keeps its own index, even if
/// symbolic.
Point indices_before_reshape(const Node& node, const Shape& from, const Shape& to,
                             const Point& point) {
  Point indices;
  std::int64_t first = 0;
  for (std::int64_t last = 1; last <= std::ssize(to); ++last) {
    const std::int64_t done = std::ssize(indices);
    std::int64_t end = last == std::ssize(to) ? std::ssize(from) : done;
    const Expr count = node.product(part(to, first, last));
    while (end <= std::ssize(from) && node.product(part(from, done, end)) != count) {
      ++end;
    }
    if (end > std::ssize(from) && last < std::ssize(to)) {
      continue;
    }
    end = std::min(end, std::ssize(from));
    indices = joined(indices,
                     unflattened(node, row_major(part(point, first, last), part(to, first, last)),
                                 part(from, done, end)));
    first = last;
  }
  indices.resize(from.size());
  return indices;
}

/// The shape that `wanted` stands for, where a run may find any of its other entries to be 0 or -1.
Shape computed_shape(const Node& node, Shape wanted) {
  const Operand& x = node.input(0);
  const Expr count = node.product(x.shape);
  Expr known = 1;
  for (std::size_t axis = 0; axis < wanted.size(); ++axis) {
    Expr& extent = wanted[axis];
    if (axis < x.shape.size() && !node.flag("allowzero") && !is_formula(extent)) {
      extent = select(equal(extent, 0), x.shape[axis], extent);
    }
    known =
        known *
        (extent == -1 ? 1 : (is_formula(extent) ? extent : select(equal(extent, -1), 1, extent)));
  }
  for (Expr& extent : wanted) {
    extent = extent == -1 ? extent
                          : node.extent(is_formula(extent)
                                            ? extent
                                            : select(equal(extent, -1), count / known, extent));
  }
  return wanted;
}

Outputs reshape(const Node& node) {
  const Operand& x = node.input(0);
  const Shape wanted = node.indices(1);
  const Expr count = node.product(x.shape);
  const auto refuse = [&] {
    throw InputError(
        "the shape {} cannot hold exactly its input: {}\n"
        "the extents must multiply to {}; one of them may be -1, for what is left",
        node.builder().text(wanted), node.describe(0), node.builder().text(count));
  };
  if (std::ranges::count(wanted, Expr(-1)) > 1 ||
      std::ranges::any_of(wanted, [](const Expr& e) { return e.constant().value_or(0) < -1; })) {
    refuse();
  }
  Shape shape = wanted;
  for (std::size_t axis = 0; axis < std::min(shape.size(), x.shape.size()); ++axis) {
    if (shape[axis] == 0 && !node.flag("allowzero")) {
      shape[axis] = x.shape[axis];
    }
  }
  shape = computed_shape(node, shape);
  const auto open = std::ranges::find(shape, Expr(-1));
  if (open != shape.end()) {
    *open = 1;
  }
  node.builder().check_limits(shape);
  if (open != shape.end()) {
    const Expr rest = node.product(shape);
    *open = exact_quotient(count, rest, node.builder().sizes())
                .value_or(node.simplified(count / maximum(rest, 1)));
  }
  if (!equate(node, node.product(shape), count)) {
    refuse();
  }
  const bool is_exact = node.simplified(node.product(shape) - count) == 0;
  return is_exact ? reshaped(node, x, shape) : node.builder().view(x, shape);
}

Outputs flatten(const Node& node) {
  const Operand& x = node.input(0);
  const std::int64_t given = node.integer("axis", 1);
  const auto axis =
      static_cast<std::int64_t>(given == x.rank() ? given : node.axis(given, x.rank()));
  return reshaped(
      node, x, {node.product(part(x.shape, 0, axis)), node.product(part(x.shape, axis, x.rank()))});
}

/// With no axes given, it drops an open one only if that is always 1.
Outputs squeeze_known(const Node& node) {
  const Operand& x = node.input(0);
  const Integers axes = node.axes(node.list("axes", 1, 13).value_or(Shape{}), x.rank());
  Shape shape;
  for (std::int64_t axis = 0; axis < x.rank(); ++axis) {
    if (axes.empty() ? x.shape[axis] != 1 : !contains(axes, axis)) {
      if (axes.empty() && node.range(x.shape[axis]).low == 1) {
        node.fit_at_least(0, axis, 2);
      } else if (axes.empty()) {
        node.require(negation(equal(x.shape[axis], 1)),
                     fmt::format("it would drop axis {}, which the library keeps", axis));
      }
      shape.push_back(x.shape[axis]);
    } else if (!node.fit_axis(0, axis, 1)) {
      throw InputError("it cannot drop axis {}, which is {} and not 1: {}", axis,
                       node.builder().text(x.shape[axis]), node.describe(0));
    }
  }
  return reshaped(node, x, shape);
}

Outputs squeeze(const Node& node) {
  return for_any_axes(node, {1, node.input(0).rank()}, squeeze_known);
}

Outputs unsqueeze_known(const Node& node) {
  const Operand& x = node.input(0);
  const std::optional<Shape> given = node.list("axes", 1, 13);
  if (!given) {
    throw InputError("it has no axes");
  }
  Integers axes = node.axes(*given, x.rank() + std::ssize(*given));
  std::ranges::sort(axes);
  Shape shape = x.shape;
  for (const std::int64_t axis : axes) {
    shape.insert(shape.begin() + axis, 1);
  }
  return reshaped(node, x, shape);
}

Outputs unsqueeze(const Node& node) {
  const std::int64_t added = node.has_input(1) ? std::ssize(node.values(1)) : 0;
  return for_any_axes(node, {1, node.input(0).rank() + added}, unsqueeze_known);
}

Outputs transpose(const Node& node) {
  const Operand& x = node.input(0);
  const Integers axes = axes_between(0, x.rank());
  const Integers perm = node.integers("perm", {axes.rbegin(), axes.rend()});
  if (std::ssize(perm) != x.rank()) {
    const std::string count = fmt::format("{} {}", perm.size(), perm.size() == 1 ? "axis" : "axes");
    throw InputError("perm {} has {}, but its input {}\nreshape {} to {} first", bracketed(perm),
                     count, node.describe(0), node.name(0), count);
  }
  if (!std::ranges::is_permutation(perm, axes)) {
    throw InputError("perm {} must list each axis from 0 to {} once, as its input {}",
                     bracketed(perm), x.rank() - 1, node.describe(0));
  }
  return transposed(node, x, perm);
}

std::int64_t block_size(const Node& node) {
  constexpr std::int64_t kMost = 1 << 12;
  const std::int64_t block = node.integer("blocksize");
  if (block < 1 || block > kMost || node.input(0).rank() != 4) {
    throw InputError("it needs a blocksize from 1 to {} and 4 axes, but blocksize is {} and {}",
                     kMost, block, node.describe(0));
  }
  return block;
}

Expr divided(const Node& node, std::size_t axis, std::int64_t by) {
  const Expr result = node.simplified(node.input(0).shape[axis] / by);
  if (!node.fit_axis(0, axis, node.simplified(result * by))) {
    throw InputError("axis {} must be a multiple of {}, but {}", axis, by, node.describe(0));
  }
  return result;
}

Outputs depth_to_space(const Node& node) {
  const Operand& x = node.input(0);
  const std::int64_t block = block_size(node);
  const Expr channels = divided(node, 1, block * block);
  const bool depth_first = node.choice("mode", {"DCR", "CRD"}) == "DCR";
  const Shape shape{x.shape[0], channels, x.shape[2] * block, x.shape[3] * block};
  return node.define("shuffle", shape, [&](const Point& p) {
    const Expr cell = p[2] % block * block + p[3] % block;
    const Expr channel = depth_first ? cell * channels + p[1] : p[1] * (block * block) + cell;
    return x.at({p[0], channel, p[2] / block, p[3] / block});
  });
}

Outputs space_to_depth(const Node& node) {
  const Operand& x = node.input(0);
  const std::int64_t block = block_size(node);
  const Shape shape{x.shape[0], x.shape[1] * (block * block), divided(node, 2, block),
                    divided(node, 3, block)};
  const bool by_cells = node.choice("mode", {"DCR", "CRD"}) == "DCR";
  return node.define("shuffle", shape, [&](const Point& p) {
    const Expr cell = by_cells ? p[1] / x.shape[1] : p[1] % (block * block);
    const Expr channel = by_cells ? p[1] % x.shape[1] : p[1] / (block * block);
    return x.at({p[0], channel, p[2] * block + cell / block, p[3] * block + cell % block});
  });
}

Outputs identity(const Node& node) {
  return node.input_or_sequence(0);
}

Outputs dropout(const Node& node) {
  const auto is_zero = [&](std::size_t index) {
    const Expr value = node.scalar(index);
    return equal(value, number(value, 0));
  };
  if (node.has_input(2)) {
    node.require(node.has_input(1) ? either(is_zero(2), is_zero(1)) : is_zero(2),
                 "it is set up for training; export the model in evaluation mode");
  }
  const Operand& x = node.input(0);
  const Expr kept = literal(node.opset() < 10 ? x.type : Type::boolean, 1);
  return {x, node.define({"fill", axes_for(x.shape), kept})};
}

}  // namespace

Operand reshaped(const Node& node, const Operand& x, const Shape& shape) {
  if (shape == x.shape) {
    return x;
  }
  node.builder().check_limits(shape);
  return node.define("reshape", shape, [&](const Point& p) {
    return x.at(indices_before_reshape(node, x.shape, shape, p));
  });
}

Operand transposed(const Node& node, const Operand& x, const Integers& order) {
  Shape shape;
  for (const std::int64_t axis : order) {
    shape.push_back(x.shape[axis]);
  }
  return node.define("transpose", shape, [&](const Point& p) {
    Point indices(p.size());
    for (std::size_t i = 0; i < p.size(); ++i) {
      indices[order[i]] = p[i];
    }
    return x.at(indices);
  });
}

Operand moved(const Node& node, const Operand& x, std::int64_t from, std::int64_t to) {
  Integers order = axes_between(0, x.rank());
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  Operand result = from == to ? x : transposed(node, x, order);
  result.stands_for = x.stands_for;
  return result;
}

Operators shape_operators() {
  using enum Takes;
  return {
      {"DepthToSpace", {depth_to_space, 1, 1, anything, "blocksize mode"}},
      {"Dropout", {dropout, 7, 3, anything, "ratio seed", "Not in training mode."}},
      {"Flatten", {flatten, 1, 1, anything, "axis"}},
      {"Identity", {identity, 1, 1, anything}},
      {"Reshape", {reshape, 5, 2, anything, "allowzero"}},
      {"SpaceToDepth", {space_to_depth, 1, 1, anything, "blocksize mode"}},
      {"Squeeze", {squeeze, 1, 2, anything, "axes"}},
      {"Transpose", {transpose, 1, 1, anything, "perm"}},
      {"Unsqueeze", {unsqueeze, 1, 2, anything, "axes"}},
  };
}

}  // namespace tunefarm::importer
