// Operators that put values in places of their own.

#include "compiler/onnx/operators/window.h"

namespace tunefarm::importer {
namespace {

Outputs one_hot(const Node& node) {
  const Operand& indices = node.input(0);
  if (!node.fit(2, {2})) {
    throw InputError("its values {}, but must be the two for off and on", node.describe(2));
  }
  node.scalar(1);
  const Expr depth = node.extent(converted(Type::int64, node.values(1)[0]));
  const auto axis =
      static_cast<std::int64_t>(node.axis(node.integer("axis", -1), indices.rank() + 1));
  Operand marks = node.define(
      "onehot",
      joined(joined(part(indices.shape, 0, axis), {depth}),
             part(indices.shape, axis, indices.rank())),
      [&](const Point& p) {
        const Expr index = converted(
            Type::int64, indices.at(joined(part(p, 0, axis), part(p, axis + 1, std::ssize(p)))));
        return select(either(equal(index, p[axis]), equal(index, p[axis] - depth)),
                      node.input(2).at({1}), node.input(2).at({0}));
      });
  marks.stands_for = node.input(2).stands_for;
  return marks;
}

Outputs reverse_sequence(const Node& node) {
  const Operand& x = node.input(0);
  const Integers axes =
      node.axes({node.integer("batch_axis", 1), node.integer("time_axis", 0)}, x.rank());
  if (!node.fit(1, {x.shape[axes[0]]})) {
    throw InputError("{}, but it needs one length for each sequence: {}", node.describe(1),
                     node.describe(0));
  }
  return node.define("reverse", x.shape, [&](const Point& p) {
    const Expr length = converted(Type::int64, node.index_input(1).at({p[axes[0]]}));
    const Expr& time = p[axes[1]];
    return x.at(
        with_axis(p, axes[1],
                  clamped(select(less(time, length), length - 1 - time, time), x.shape[axes[1]])));
  });
}

Outputs center_crop_pad(const Node& node) {
  const Operand& x = node.input(0);
  const Integers given = node.integers("axes", axes_between(0, x.rank()));
  const Integers axes = node.axes({given.begin(), given.end()}, x.rank());
  const Shape sizes = node.sizes(1);
  if (sizes.size() != axes.size()) {
    throw InputError("its shape {}, but needs a value for each of {} axes", node.describe(1),
                     axes.size());
  }
  Shape shape = x.shape;
  Point source = variables_of(axes_for(shape));
  std::vector<Expr> inside;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const Expr& own = x.shape[axes[i]];
    Expr& index = source[axes[i]];
    shape[axes[i]] = sizes[i];
    index = index + maximum(own - sizes[i], 0) / 2 - maximum(sizes[i] - own, 0) / 2;
    inside.insert(inside.end(), {less_equal(0, index), less(index, own)});
  }
  return node.define(
      {"pad", axes_for(shape), select(all_of(inside), x.at(source), literal(x.type, 0))});
}

/// Each pixel adds up the entries of the blocks that cover it.
Outputs columns_to_image(const Node& node) {
  const Shape image = node.sizes(1);
  const Shape block = node.sizes(2);
  const std::size_t rank = image.size();
  const Integers strides = list_attribute(node, "strides", Integers(rank, 1), 1);
  const Integers dilations = list_attribute(node, "dilations", Integers(rank, 1), 1);
  const Integers pads = list_attribute(node, "pads", Integers(2 * rank, 0), 0);
  if (node.input(0).rank() != 3 || block.size() != rank) {
    throw InputError("its input {}, but must have 3 axes, and its two shapes as many as each other",
                     node.describe(0));
  }
  Shape blocks;
  for (std::size_t i = 0; i < rank; ++i) {
    blocks.push_back(node.extent(
        (image[i] + pads[i] + pads[rank + i] - (block[i] - 1) * dilations[i] - 1) / strides[i] +
        1));
  }
  node.builder().check_limits(joined(block, blocks));
  const Shape given = node.input(0).shape;
  const Expr channels = node.simplified(given[1] / maximum(node.product(block), 1));
  if (!node.fit(
          0, {given[0], node.simplified(channels * node.product(block)), node.product(blocks)})) {
    throw InputError("its input {}, but needs {} entries for each channel of {} blocks",
                     node.describe(0), node.builder().text(block), node.builder().text(blocks));
  }
  Stage sum{"fold", axes_for(joined({given[0], channels}, image)), {}};
  const Point p = variables_of(sum.axes);
  Point places;
  std::vector<Expr> inside;
  for (std::size_t i = 0; i < rank; ++i) {
    sum.reduction_axes.push_back({fmt::format("k{}", i), block[i]});
    const Expr start = p[i + 2] + pads[i] - variable(sum.reduction_axes[i].name) * dilations[i];
    places.push_back(start / strides[i]);
    inside.insert(inside.end(),
                  {less_equal(0, start), equal(start % strides[i], 0), less(places[i], blocks[i])});
  }
  const Expr row =
      row_major(joined({p[1]}, variables_of(sum.reduction_axes)), joined({channels}, block));
  sum.body = select(all_of(inside), node.input(0).at({p[0], row, row_major(places, blocks)}),
                    literal(node.input(0).type, 0));
  return node.define(sum);
}

Outputs tensor_scatter(const Node& node) {
  const Operand& cache = node.input(0);
  const Operand& update = node.input_like(1);
  const std::size_t axis = node.axis(node.integer("axis", -2), cache.rank());
  if (axis == 0 || update.rank() != cache.rank() ||
      !node.fit(1, with_axis(cache.shape, axis, update.shape[axis])) ||
      (node.has_input(2) && !node.fit(2, {cache.shape[0]}))) {
    throw InputError(
        "its update must differ from its cache only on an axis after the batch, but {}, and {}",
        node.describe(1), node.describe(0));
  }
  const bool wraps = node.choice("mode", {"linear", "circular"}) == "circular";
  const auto start = [&](const Point& p) {
    return node.has_input(2) ? converted(Type::int64, node.index_input(2).at({p[0]})) : 0;
  };
  const Operand strays =
      reduced(node, {"check", Op::max, {cache.shape[0]}, {0}, false}, [&](const Point& p) {
        return wraps ? update.shape[axis] - cache.shape[axis]
                     : maximum(0 - start(p), start(p) + update.shape[axis] - cache.shape[axis]);
      });
  node.require(less_equal(strays.at({}), 0), "its update must lie within its cache");
  return node.define("scatter", cache.shape, [&](const Point& p) {
    const Expr place = wraps ? (p[axis] - start(p)) % cache.shape[axis] : p[axis] - start(p);
    return select(all_of({less_equal(0, place), less(place, update.shape[axis])}),
                  update.at(with_axis(p, axis, clamped(place, update.shape[axis]))), cache.at(p));
  });
}

}  // namespace

Operators rearranging_operators() {
  using enum Takes;
  return {
      {"CenterCropPad", {center_crop_pad, 18, 2, anything, "axes"}},
      {"Col2Im", {columns_to_image, 18, 3, numbers, "dilations pads strides"}},
      {"OneHot", {one_hot, 9, 3, convertibles, "axis"}},
      {"ReverseSequence", {reverse_sequence, 10, 2, anything, "batch_axis time_axis"}},
      {"TensorScatter", {tensor_scatter, 24, 3, anything, "axis mode"}},
  };
}

}  // namespace tunefarm::importer
