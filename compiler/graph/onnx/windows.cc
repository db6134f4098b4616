#include <limits>

#include "compiler/graph/onnx/operators.h"
#include "support/basics.h"
#include "support/text.h"

namespace tunefarm::importer {
namespace {

/// How a window slides along one spatial axis.
struct Slide {
  std::int64_t input = 0;
  std::int64_t taps = 1;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
  std::int64_t before = 0;
  std::int64_t after = 0;
  std::int64_t output = 0;

  std::int64_t reach() const { return (taps - 1) * dilation + 1; }

  /// The stretch of the padded input that windows touch.
  std::int64_t covered() const { return (output - 1) * stride + reach(); }
};

using Window = std::vector<Slide>;

Shape list_attribute(const Node& node, const std::string& name, const Shape& otherwise,
                     std::int64_t least) {
  constexpr std::int64_t kMost = 1 << 24;
  const Shape values = node.integers(name, otherwise);
  const auto fits = [&](std::int64_t value) { return value >= least && value <= kMost; };
  if (values.size() != otherwise.size() || !std::ranges::all_of(values, fits)) {
    throw InputError("{} is {}, but needs {} from {} to {}, as its input {}", name,
                     bracketed(values), counted(std::ssize(otherwise), "value"), least, kMost,
                     node.describe(0));
  }
  return values;
}

void settle(Slide& slide, const std::string& auto_pad, bool ceil_mode) {
  if (auto_pad == "SAME_UPPER" || auto_pad == "SAME_LOWER") {
    slide.output = ceil_div(slide.input, slide.stride);
    const std::int64_t total = std::max<std::int64_t>(slide.covered() - slide.input, 0);
    slide.before = auto_pad == "SAME_UPPER" ? total / 2 : total - total / 2;
    slide.after = total - slide.before;
    return;
  }
  if (auto_pad == "VALID") {
    slide.before = slide.after = 0;
  } else if (auto_pad != "NOTSET" && !auto_pad.empty()) {
    throw InputError("there is no auto_pad '{}'", printable(auto_pad));
  }
  const std::int64_t room = slide.before + slide.input + slide.after - slide.reach();
  slide.output = floor_div(room + (ceil_mode ? slide.stride - 1 : 0), slide.stride) + 1;
  if (ceil_mode && (slide.output - 1) * slide.stride >= slide.before + slide.input) {
    --slide.output;  // That window would start in the padding.
  }
}

/// `taps` is the window's shape where the node does not give one.
Window window_of(const Node& node, const Shape& taps) {
  const Operand& x = node.float_input(0);
  const std::size_t rank = taps.size();
  const Shape kernel = list_attribute(node, "kernel_shape", taps, 1);
  const Shape strides = list_attribute(node, "strides", Shape(rank, 1), 1);
  const Shape dilations = list_attribute(node, "dilations", Shape(rank, 1), 1);
  const Shape pads = list_attribute(node, "pads", Shape(2 * rank, 0), 0);
  Window window;
  for (std::size_t i = 0; i < rank; ++i) {
    Slide slide{x.shape[i + 2], kernel[i], strides[i], dilations[i], pads[i], pads[rank + i]};
    settle(slide, node.text("auto_pad", "NOTSET"), node.integer("ceil_mode", 0) != 0);
    if (slide.output < 1) {
      throw InputError("its window {} is larger than its padded input: {}", bracketed(kernel),
                       node.describe(0));
    }
    window.push_back(slide);
  }
  return window;
}

const Operand& image_input(const Node& node) {
  if (node.float_input(0).rank() < 3) {
    throw InputError("its input {}, but needs a batch, channels and at least one more axis",
                     node.describe(0));
  }
  return node.input(0);
}

/// `x` with `fill` around it, so that no window needs a test. Just `x` if none leaves it.
Operand padded(const Node& node, const Operand& x, const Window& window, double fill) {
  if (std::ranges::all_of(window,
                          [](const Slide& s) { return s.before == 0 && s.covered() <= s.input; })) {
    return x;
  }
  Shape shape{x.shape[0], x.shape[1]};
  for (const Slide& slide : window) {
    shape.push_back(slide.covered());
  }
  const std::vector<Axis> axes = axes_for(shape);
  std::vector<Expr> indices = variables_of(axes);
  std::vector<Expr> inside;
  for (std::size_t i = 0; i < window.size(); ++i) {
    inside.push_back(less_equal(window[i].before, indices[i + 2]));
    inside.push_back(less(indices[i + 2], window[i].before + window[i].input));
    indices[i + 2] = indices[i + 2] - window[i].before;
  }
  return node.define({"pad", axes, select(all_of(inside), x.at(indices), literal(x.type, fill))});
}

/// A stage that reduces over the window. Its body reads the padded `source` at the same channel.
Stage sliding_stage(const std::string& role, const Operand& source, std::int64_t channels,
                    const Window& window) {
  Shape shape{source.shape[0], channels};
  for (const Slide& slide : window) {
    shape.push_back(slide.output);
  }
  Stage stage{role, axes_for(shape), {}};
  std::vector<Expr> indices = variables_of(stage.axes);
  for (std::size_t i = 0; i < window.size(); ++i) {
    stage.reduction_axes.push_back({"k" + stage.axes[i + 2].name, window[i].taps});
    indices[i + 2] = indices[i + 2] * window[i].stride +
                     variable(stage.reduction_axes.back().name) * window[i].dilation;
  }
  stage.body = read(source.tensor, source.type, indices);
  return stage;
}

Operand conv(const Node& node) {
  const Operand& x = image_input(node);
  const Operand& w = node.float_input(1);
  const std::int64_t groups = node.integer("group", 1);
  if (w.rank() != x.rank() || groups < 1 || w.shape[0] % groups != 0 ||
      w.shape[1] * groups != x.shape[1]) {
    throw InputError("its weights do not fit its input with group = {}: {}, and {}", groups,
                     node.describe(0), node.describe(1));
  }
  const Shape taps(w.shape.begin() + 2, w.shape.end());
  if (node.integers("kernel_shape", taps) != taps) {
    throw InputError("kernel_shape is {}, but {}", bracketed(node.integers("kernel_shape", {})),
                     node.describe(1));
  }
  const Window window = window_of(node, taps);
  Stage stage = sliding_stage("conv", padded(node, x, window, 0), w.shape[0], window);
  const std::vector<Expr> point = variables_of(stage.axes);
  std::vector<Expr> in_x = stage.body.operands();
  in_x[1] = point[1] / (w.shape[0] / groups) * w.shape[1] + variable("kc");
  std::vector<Expr> in_w = variables_of(stage.reduction_axes);
  in_w.insert(in_w.begin(), {point[1], variable("kc")});
  stage.reduction_axes.push_back({"kc", w.shape[1]});
  stage.body = stage.body.with(in_x) * w.at(in_w);
  Operand sum = node.define(stage);
  if (!node.has_input(2)) {
    return sum;
  }
  if (node.float_input(2).shape != Shape{w.shape[0]}) {
    throw InputError("{}, but needs one value for each filter, as {}", node.describe(2),
                     node.describe(1));
  }
  return node.define({"bias", stage.axes, sum.at(point) + node.input(2).at({point[1]})});
}

Window pool_window(const Node& node) {
  if (!node.has("kernel_shape")) {
    throw InputError("it has no kernel_shape");
  }
  return window_of(node, Shape(image_input(node).rank() - 2, 1));
}

Operand max_pool(const Node& node) {
  const Window window = pool_window(node);
  const Operand source =
      padded(node, node.input(0), window, -std::numeric_limits<double>::infinity());
  Stage stage = sliding_stage("maxpool", source, source.shape[1], window);
  stage.reducer = Op::max;
  return node.define(stage);
}

Operand average_pool(const Node& node) {
  const Window window = pool_window(node);
  const Operand source = padded(node, node.input(0), window, 0);
  const Stage sum = sliding_stage("sum", source, source.shape[1], window);
  const std::vector<Expr> point = variables_of(sum.axes);
  const bool counts_padding = node.integer("count_include_pad", 0) != 0;
  Expr count = 1;
  for (std::size_t i = 0; i < window.size(); ++i) {
    const Slide& slide = window[i];
    const auto taps_below = [&](std::int64_t edge) {
      const Expr taps = (edge + slide.dilation - 1 - point[i + 2] * slide.stride) / slide.dilation;
      return minimum(maximum(taps, 0), slide.taps);
    };
    count = count * (taps_below(slide.before + slide.input + (counts_padding ? slide.after : 0)) -
                     taps_below(counts_padding ? 0 : slide.before));
  }
  return node.define({"mean", sum.axes, node.define(sum).at(point) / cast(source.type, count)});
}

}  // namespace

Operators window_operators() {
  return {{"Conv", {conv, 3}}, {"MaxPool", {max_pool, 1}}, {"AveragePool", {average_pool, 1}}};
}

}  // namespace tunefarm::importer
