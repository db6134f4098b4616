// Poolings.

#include <algorithm>

#include "compiler/onnx/operators/window.h"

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

}  // namespace

Operators pooling_operators() {
  using enum Takes;
  return {
      {"AveragePool",
       {average_pool, 1, 1, floats,
        "auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides"}},
      {"MaxPool",
       {max_pool, 1, 1, numbers,
        "auto_pad ceil_mode dilations kernel_shape pads storage_order strides"}},
  };
}

}  // namespace tunefarm::importer
