// Convolutions and poolings: reductions over a window that slides.

#include <algorithm>

#include "compiler/onnx/operators.h"
#include "support/basics.h"
#include "support/text.h"

namespace tunefarm::importer {
namespace {

/// How a window slides along one spatial axis.
struct Slide {
  Expr input;
  std::int64_t taps = 1;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
  Expr before = 0;
  Expr after = 0;
  Expr output = 0;
  bool overhangs = false;  ///< The last window may reach past the padding.

  std::int64_t reach() const { return (taps - 1) * dilation + 1; }

  /// The stretch of the padded input that windows touch.
  Expr covered() const { return (output - 1) * stride + reach(); }
};

using Window = std::vector<Slide>;

Integers list_attribute(const Node& node, const std::string& name, const Integers& otherwise,
                        std::int64_t least) {
  constexpr std::int64_t kMost = 1 << 24;
  const Integers values = node.integers(name, otherwise);
  const auto fits = [&](std::int64_t value) { return value >= least && value <= kMost; };
  if (values.size() != otherwise.size() || !std::ranges::all_of(values, fits)) {
    throw InputError("{} is {}, but needs {} from {} to {}, as its input {}", name,
                     bracketed(values), counted(std::ssize(otherwise), "value"), least, kMost,
                     node.describe(0));
  }
  return values;
}

std::string auto_pad_of(const Node& node) {
  return node.choice("auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"});
}

/// The node's attributes, with the output still open. `taps` serves where it gives no shape.
Window declared_window(const Node& node, const Integers& taps) {
  const std::size_t rank = taps.size();
  const Integers kernel = list_attribute(node, "kernel_shape", taps, 1);
  const Integers strides = list_attribute(node, "strides", Integers(rank, 1), 1);
  const Integers dilations = list_attribute(node, "dilations", Integers(rank, 1), 1);
  Integers pads = list_attribute(node, "pads", Integers(2 * rank, 0), 0);
  if (auto_pad_of(node) == "VALID") {
    std::ranges::fill(pads, 0);
  }
  Window window;
  for (std::size_t i = 0; i < rank; ++i) {
    window.push_back(
        {node.input(0).shape[i + 2], kernel[i], strides[i], dilations[i], pads[i], pads[rank + i]});
  }
  return window;
}

void settle(const Node& node, Slide& slide) {
  if (const std::string auto_pad = auto_pad_of(node); auto_pad.starts_with("SAME")) {
    slide.output = node.simplified((slide.input + (slide.stride - 1)) / slide.stride);
    const Expr total = maximum(slide.covered() - slide.input, 0);
    slide.before = node.simplified(auto_pad == "SAME_UPPER" ? total / 2 : total - total / 2);
    slide.after = node.simplified(total - slide.before);
    return;
  }
  slide.overhangs = node.flag("ceil_mode") && slide.stride > 1;
  const Expr room = slide.before + slide.input + slide.after - slide.reach();
  Expr output = (room + (slide.overhangs ? slide.stride - 1 : 0)) / slide.stride + 1;
  // A last window that would start in the padding is dropped.
  if (node.flag("ceil_mode") && slide.after.integer() + slide.stride > slide.reach()) {
    output = clamp((slide.before + slide.input - 1) / slide.stride + 1, output - 1, output);
  }
  slide.output = node.simplified(output);
}

Window window_of(const Node& node, const Integers& taps) {
  Window window = declared_window(node, taps);
  for (Slide& slide : window) {
    settle(node, slide);
    if (node.range(slide.output).low < 1) {
      throw InputError("its window of {} is larger than its padded input: {}", slide.reach(),
                       node.describe(0));
    }
  }
  return window;
}

const Operand& image_input(const Node& node) {
  if (node.input(0).rank() < 3) {
    throw InputError("its input {}, but needs a batch, channels and at least one more axis",
                     node.describe(0));
  }
  return node.input(0);
}

/// `x` with `fill` around it, so that no window needs a test. Just `x` if none leaves it.
Operand padded(const Node& node, const Operand& x, const Window& window, const Expr& fill) {
  const auto stays_inside = [&](const Slide& s) {
    return s.before == 0 &&
           ((s.after == 0 && !s.overhangs) || node.range(s.covered() - s.input).high <= 0);
  };
  if (std::ranges::all_of(window, stays_inside)) {
    return x;
  }
  Shape shape{x.shape[0], x.shape[1]};
  for (const Slide& slide : window) {
    shape.push_back(slide.covered());
  }
  return node.define("pad", shape, [&](Point indices) {
    std::vector<Expr> inside;
    for (std::size_t i = 0; i < window.size(); ++i) {
      inside.push_back(less_equal(window[i].before, indices[i + 2]));
      inside.push_back(less(indices[i + 2], window[i].before + window[i].input));
      indices[i + 2] = indices[i + 2] - window[i].before;
    }
    return select(all_of(inside), x.at(indices), fill);
  });
}

/// A stage that reduces over the window, still without a body, and its point in the padded input.
struct Sliding {
  Sliding(const std::string& role, Shape shape, const Window& window) {
    for (const Slide& slide : window) {
      shape.push_back(slide.output);
    }
    stage = {role, axes_for(shape), {}};
    point = source = variables_of(stage.axes);
    for (std::size_t i = 0; i < window.size(); ++i) {
      stage.reduction_axes.push_back({"k" + stage.axes[i + 2].name, window[i].taps});
      source[i + 2] = point[i + 2] * window[i].stride +
                      variable(stage.reduction_axes.back().name) * window[i].dilation;
    }
  }

  Stage stage;
  Point point;
  Point source;
};

Operand convolve(const Node& node, const Operand& x, const Operand& w, const Window& window,
                 std::int64_t groups) {
  const Type type = is_float(x.type) ? x.type : Type::int32;
  const Operand source = padded(node, x, window, literal(x.type, 0));
  Sliding conv("conv", {x.shape[0], w.shape[0]}, window);
  conv.source[1] = conv.point[1] / (w.shape[0] / groups) * w.shape[1] + variable("kc");
  const Point in_w =
      joined({conv.point[1], variable("kc")}, variables_of(conv.stage.reduction_axes));
  conv.stage.reduction_axes.push_back({"kc", w.shape[1]});
  conv.stage.body = cast(type, source.at(conv.source)) * cast(type, w.at(in_w));
  return node.define(conv.stage);
}

Operand with_bias(const Node& node, const Operand& sum) {
  if (!node.has_input(2)) {
    return sum;
  }
  if (node.input_like(2).shape != Shape{sum.shape[1]}) {
    throw InputError("{}, but needs one value for each filter, as {}", node.describe(2),
                     node.describe(1));
  }
  return node.define("bias", sum.shape,
                     [&](const Point& p) { return sum.at(p) + node.input(2).at({p[1]}); });
}

/// The shape of the filters' window, once they are known to fit the input.
Integers filter_taps(const Node& node, bool transposed) {
  const Operand& x = image_input(node);
  Integers w;
  for (const Expr& extent : (is_float(x.type) ? node.input_like(1) : node.input(1)).shape) {
    w.push_back(node.fixed(extent, "an extent of its weights"));
  }
  const std::int64_t groups = node.integer("group", 1);
  if (std::ssize(w) != x.rank() || groups < 1 || groups > w[0] || w[0] % groups != 0 ||
      x.shape[1] != (transposed ? w[0] : w[1] * groups)) {
    throw InputError(
        "its weights do not fit its input with group = {}: {}, and {}\n"
        "the weights must be [{}, window...]",
        groups, node.describe(0), node.describe(1),
        transposed ? "channels, filters / group" : "filters, channels / group");
  }
  Integers taps(w.begin() + 2, w.end());
  if (node.integers("kernel_shape", taps) != taps) {
    throw InputError("kernel_shape is {}, but {}", bracketed(node.integers("kernel_shape", {})),
                     node.describe(1));
  }
  return taps;
}

Outputs conv_integer(const Node& node) {
  const Window window = window_of(node, filter_taps(node, false));
  return convolve(node, centered(node, 0, -1), centered(node, 1, 0), window,
                  node.integer("group", 1));
}

Outputs conv(const Node& node) {
  const Window window = window_of(node, filter_taps(node, false));
  return with_bias(node,
                   convolve(node, node.input(0), node.input(1), window, node.integer("group", 1)));
}

/// The window of a transposed convolution. Its `before` is cut off the result.
Window transposed_window(const Node& node) {
  Window window = declared_window(node, filter_taps(node, true));
  const Integers zeros(window.size(), 0);
  const Integers extra = list_attribute(node, "output_padding", zeros, 0);
  // Some exporters list the batch and the channels too.
  const std::size_t leading = node.integers("output_shape", {}).size() == window.size() + 2 ? 2 : 0;
  const Integers wanted =
      list_attribute(node, "output_shape", Integers(leading + window.size()), 0);
  const std::string auto_pad = auto_pad_of(node);
  for (std::size_t i = 0; i < window.size(); ++i) {
    Slide& slide = window[i];
    const Expr full = (slide.input - 1) * slide.stride + slide.reach() + extra[i];
    slide.output = full - slide.before - slide.after;
    if (node.has("output_shape") || auto_pad.starts_with("SAME")) {
      slide.output = node.has("output_shape") ? wanted[leading + i] : slide.input * slide.stride;
      const Expr total = maximum(full - slide.output, 0);
      slide.before = node.simplified(auto_pad == "SAME_UPPER" ? total / 2 : total - total / 2);
    }
  }
  return window;
}

/// The outputs of each phase of the stride are an ordinary convolution with every stride-th tap. So
/// one convolution computes all phases as channels, and a shuffle puts them in place.
Outputs conv_transpose(const Node& node) {
  const Window wanted = transposed_window(node);
  const Operand& w = node.input(1);
  const std::int64_t groups = node.integer("group", 1);
  const Expr depth = node.simplified(w.shape[0] / groups);
  const Expr& width = w.shape[1];
  Window window;
  Shape strides;
  Shape filters{0, depth};
  Shape shape{node.input(0).shape[0], node.simplified(width * groups)};
  for (const Slide& slide : wanted) {
    const std::int64_t taps = ceil_div(slide.reach(), slide.stride);
    const Expr rounds = node.simplified((slide.before + slide.output - 1) / slide.stride + 1);
    window.push_back({slide.input, taps, 1, 1, taps - 1, 0, rounds, true});
    strides.emplace_back(slide.stride);
    filters.emplace_back(taps);
    shape.push_back(node.simplified(slide.output));
  }
  node.builder().check_limits(shape);
  node.builder().check_limits(joined(strides, {shape[1]}));
  const Expr phases = node.product(strides);
  filters[0] = groups * phases * width;
  const Operand phased = node.define("phases", filters, [&](const Point& p) {
    Point source{p[0] / (phases * width) * depth + p[1], p[0] % width};
    std::vector<Expr> exists;
    for (std::int64_t i = 0; i < std::ssize(wanted); ++i) {
      const Expr phase =
          p[0] / (width * node.product(part(strides, i + 1, std::ssize(strides)))) % strides[i];
      const Expr offset = phase + (filters[i + 2] - 1 - p[i + 2]) * strides[i];
      exists.insert(exists.end(),
                    {less(offset, wanted[i].reach()), equal(offset % wanted[i].dilation, 0)});
      source.push_back(offset / wanted[i].dilation);
    }
    return select(all_of(exists), w.at(source), literal(w.type, 0));
  });
  const Operand sums = convolve(node, node.input(0), phased, window, groups);
  return with_bias(node, node.define("shuffle", shape, [&](const Point& p) {
    Point source = p;
    Point phase;
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      phase.push_back((p[i + 2] + wanted[i].before) % strides[i]);
      source[i + 2] = (p[i + 2] + wanted[i].before) / strides[i];
    }
    source[1] = (p[1] / width * phases + row_major(phase, strides)) * width + p[1] % width;
    return sums.at(source);
  }));
}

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

Operators window_operators() {
  using enum Takes;
  return {
      {"AveragePool",
       {average_pool, 1, 1, floats,
        "auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides"}},
      {"Conv", {conv, 1, 3, floats, "auto_pad dilations group kernel_shape pads strides"}},
      {"ConvInteger",
       {conv_integer, 10, 4, bytes, "auto_pad dilations group kernel_shape pads strides"}},
      {"ConvTranspose",
       {conv_transpose, 1, 3, floats,
        "auto_pad dilations group kernel_shape output_padding output_shape pads strides",
        "`SAME` padding always gives the input times the stride."}},
      {"MaxPool",
       {max_pool, 1, 1, numbers,
        "auto_pad ceil_mode dilations kernel_shape pads storage_order strides"}},
  };
}

}  // namespace tunefarm::importer
