#include "compiler/onnx/operators/window.h"

#include <algorithm>

#include "support/text.h"

namespace tunefarm::importer {
namespace {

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

}  // namespace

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

Window window_of(const Node& node, const Integers& taps) {
  Window window = declared_window(node, taps);
  for (Slide& slide : window) {
    const std::size_t axis = &slide - window.data() + 2;
    const std::int64_t room = slide.before.integer() + slide.after.integer() +
                              (node.flag("ceil_mode") ? slide.stride - 1 : 0);
    node.fit_at_least(0, axis,
                      auto_pad_of(node).starts_with("SAME")
                          ? 1
                          : std::max<std::int64_t>(slide.reach() - room, 1));
    slide.input = node.input(0).shape[axis];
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

Sliding::Sliding(const std::string& role, Shape shape, const Window& window) {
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

}  // namespace tunefarm::importer
