// Poolings.

#include <algorithm>

#include "compiler/onnx/operators/window.h"
#include "support/basics.h"

namespace tunefarm::importer {
namespace {

Window pool_window(const Node& node) {
  if (!node.has("kernel_shape")) {
    throw InputError("it needs the attribute kernel_shape");
  }
  return window_of(node, Integers(image_input(node).rank() - 2, 1));
}

/// The position in the input of each window's first largest element.
Operand positions_of_peaks(const Node& node, const Window& window, const Operand& peaks) {
  const Operand& x = node.input(0);
  Sliding search("position", part(x.shape, 0, 2), window);
  std::vector<Expr> inside;
  for (std::size_t i = 0; i < window.size(); ++i) {
    Expr& index = search.source[i + 2];
    index = index - window[i].before;
    inside.insert(inside.end(), {less_equal(0, index), less(index, window[i].input)});
  }
  const Expr none = node.product(x.shape);
  const Expr value = x.at(search.source);
  const Expr is_peak = binary(Op::logical_or, equal(value, peaks.at(search.point)), is_nan(value));
  search.stage.reducer = Op::min;
  search.stage.body =
      select(all_of(inside), select(is_peak, row_major(search.source, x.shape), none), none);
  Operand positions = node.define(search.stage);
  if (!node.flag("storage_order")) {
    return positions;
  }
  return node.define("position", positions.shape, [&](const Point& p) {
    Expr position = p[0] * x.shape[1] + p[1];
    for (std::int64_t axis = x.rank() - 1; axis >= 2; --axis) {
      const Expr stride = node.product(part(x.shape, axis + 1, x.rank()));
      position = position * x.shape[axis] + positions.at(p) / stride % x.shape[axis];
    }
    return position;
  });
}

Outputs max_pool(const Node& node) {
  const Window window = pool_window(node);
  const Operand& x = node.input(0);
  Sliding pool("maxpool", part(x.shape, 0, 2), window);
  pool.stage.reducer = Op::max;
  pool.stage.body = padded(node, x, window, identity_of(Op::max, x.type)).at(pool.source);
  Outputs outputs = node.define(pool.stage);
  if (node.wants_output(1)) {
    outputs.push_back(positions_of_peaks(node, window, outputs[0]));
  }
  return outputs;
}

Outputs average_pool(const Node& node) {
  const Window window = pool_window(node);
  const Operand& x = node.input(0);
  Sliding sum("sum", part(x.shape, 0, 2), window);
  sum.stage.body = padded(node, x, window, literal(x.type, 0)).at(sum.source);
  const bool counts_padding = node.flag("count_include_pad");
  Expr count = 1;
  for (std::size_t i = 0; i < window.size(); ++i) {
    const Slide& slide = window[i];
    const auto taps_below = [&](const Expr& edge) {
      const Expr taps =
          (edge + (slide.dilation - 1) - sum.point[i + 2] * slide.stride) / slide.dilation;
      return clamp(taps, 0, slide.taps);
    };
    count = count * (taps_below(slide.before + slide.input + (counts_padding ? slide.after : 0)) -
                     taps_below(counts_padding ? 0 : slide.before));
  }
  return node.define(
      {"mean", sum.stage.axes, node.define(sum.stage).at(sum.point) / cast(x.type, count)});
}

Expr power_of(const Expr& x, std::int64_t power) {
  return power == 2
             ? x * x
             : (power == 1 ? absolute(x) : binary(Op::pow, absolute(x), number(x, real(power))));
}

Operand root_of(const Node& node, const Operand& sum, std::int64_t power) {
  if (power < 1) {
    throw InputError("p is {}, but must be at least 1", power);
  }
  return node.define("root", sum.shape, [&](const Point& p) {
    return power == 2 ? unary(Op::sqrt, sum.at(p))
                      : binary(Op::pow, sum.at(p), literal(sum.type, 1 / real(power)));
  });
}

Outputs lp_pool(const Node& node) {
  const Window window = pool_window(node);
  const Operand& x = node.input(0);
  Sliding sum("sum", part(x.shape, 0, 2), window);
  sum.stage.body =
      power_of(padded(node, x, window, literal(x.type, 0)).at(sum.source), node.integer("p", 2));
  return root_of(node, node.define(sum.stage), node.integer("p", 2));
}

Outputs global_lp_pool(const Node& node) {
  const Operand& x = node.input(0);
  const std::int64_t power = node.integer("p", 2);
  return root_of(node,
                 reduced(node, {"sum", Op::add, x.shape, axes_between(2, x.rank())},
                         [&](const Point& p) { return power_of(x.at(p), power); }),
                 power);
}

/// Runtimes disagree on what the indices mean in a result of any other shape than the window gives.
Outputs max_unpool(const Node& node) {
  const Operand& x = image_input(node);
  Shape shape = part(x.shape, 0, 2);
  for (const Slide& slide : declared_window(node, Integers(x.rank() - 2, 1))) {
    shape.push_back(
        node.extent((slide.input - 1) * slide.stride + slide.taps - slide.before - slide.after));
  }
  const Shape wanted = node.has_input(2) ? node.indices(2) : shape;
  if (!node.fit(1, x.shape) || wanted.size() != shape.size()) {
    throw InputError("its indices and its output_shape must fit its input: {}, and {}",
                     node.describe(1), node.describe(0));
  }
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    node.require(equal(wanted[axis], shape[axis]),
                 "runtimes disagree on an output_shape other than the one that its window gives");
  }
  const Shape flat{node.product(x.shape)};
  const Operand zeros = node.define({"fill", axes_for({node.product(shape)}), literal(x.type, 0)});
  return reshaped(
      node,
      as("ScatterElements", node,
         {{0, zeros}, {1, reshaped(node, node.input(1), flat)}, {0, reshaped(node, x, flat)}}),
      shape);
}

}  // namespace

Operators pooling_operators() {
  using enum Takes;
  return {
      {"AveragePool",
       {average_pool, 1, 1, floats,
        "auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides"}},
      {"GlobalLpPool", {global_lp_pool, 2, 1, floats, "p"}},
      {"LpPool",
       {lp_pool, 2, 1, floats, "auto_pad ceil_mode dilations kernel_shape p pads strides"}},
      {"MaxUnpool",
       {max_unpool, 9, 3, floats, "kernel_shape pads strides",
        "An `output_shape` must be the one that the window gives."}},
      {"MaxPool",
       {max_pool, 1, 1, numbers,
        "auto_pad ceil_mode dilations kernel_shape pads storage_order strides"}},
  };
}

}  // namespace tunefarm::importer
