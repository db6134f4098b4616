// Convolutions, plain and transposed.

#include <algorithm>
#include <numeric>
#include <utility>

#include "compiler/onnx/operators/coding.h"
#include "compiler/onnx/operators/window.h"
#include "support/basics.h"
#include "support/text.h"

namespace tunefarm::importer {
namespace {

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
      !node.fit_axis(0, 1, transposed ? w[0] : w[1] * groups)) {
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
  return convolve(node, centered(node, 0, 2, -1), centered(node, 1, 3, 0), window,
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
    const std::int64_t cut =
        slide.before.integer() + slide.after.integer() - slide.reach() - extra[i];
    node.fit_at_least(0, i + 2, std::max<std::int64_t>(floor_div(cut, slide.stride) + 2, 1));
    slide.input = node.input(0).shape[i + 2];
    const Expr full = (slide.input - 1) * slide.stride + slide.reach() + extra[i];
    slide.output = full - slide.before - slide.after;
    if (node.has("output_shape") || auto_pad.starts_with("SAME")) {
      slide.output = node.has("output_shape") ? wanted[leading + i] : slide.input * slide.stride;
      const Expr total = maximum(full - slide.output, 0);
      slide.before = node.simplified(auto_pad == "SAME_UPPER" ? total / 2 : total - total / 2);
    }
    slide.output = node.simplified(slide.output);
    if (slide.input == 1) {  // Any stride gives the same, and with this one no tap meets padding.
      slide.stride = slide.reach();
    }
  }
  return window;
}

/// Along one axis, the taps that lie `period` apart give the same results, and so are one phase.
/// It goes by its first tap.
struct Phases {
  explicit Phases(const Slide& slide)
      : common(std::gcd(slide.stride, slide.dilation)), period(slide.stride / common) {
    while ((inverse * (slide.dilation / common) - 1) % period != 0) {
      ++inverse;
    }
  }

  std::int64_t common;  ///< No tap reaches a result whose place is no multiple of it.
  std::int64_t period;
  std::int64_t inverse = 1;  ///< From such a place to its phase.
};

/// Neighbouring phases that have as many taps.
struct Peers {
  std::int64_t first;
  std::int64_t count;
  std::int64_t taps;
};

/// One convolution computes these phases of each axis, as channels.
Operand convolve_peers(const Node& node, const Window& wanted, const std::vector<Peers>& peers) {
  const Operand& w = node.input(1);
  const std::int64_t groups = node.integer("group", 1);
  const Expr depth = node.simplified(w.shape[0] / groups);
  Window window;
  Shape places{groups};
  Shape filters{0, depth};
  for (const Slide& slide : wanted) {
    const auto [first, count, taps] = peers[window.size()];
    const std::int64_t gap = slide.dilation / Phases(slide).common;
    const Expr rounds = node.simplified((slide.before + slide.output - 1) / slide.stride + 1);
    window.push_back({slide.input, taps, 1, gap, (taps - 1) * gap, 0, rounds, true});
    places.emplace_back(count);
    filters.emplace_back(taps);
  }
  places.push_back(w.shape[1]);
  filters[0] = node.product(places);
  const Operand phased = node.define("phases", filters, [&](const Point& p) {
    const Point place = indices_at(p[0], places);
    Point source{place[0] * depth + p[1], place.back()};
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      source.push_back(peers[i].first + place[i + 1] +
                       (filters[i + 2] - 1 - p[i + 2]) * Phases(wanted[i]).period);
    }
    return w.at(source);
  });
  return convolve(node, node.input(0), phased, window, groups);
}

/// The result at `point`, if it lies in those phases, and else `otherwise`.
Expr from_peers(const Node& node, const Window& wanted, const std::vector<Peers>& peers,
                const Point& point, const Expr& otherwise) {
  const Expr& width = node.input(1).shape[1];
  Point source = point;
  Expr channel = point[1] / width;
  std::vector<Expr> is_here;
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    const Slide& slide = wanted[i];
    const auto [common, period, inverse] = Phases(slide);
    const Expr place = point[i + 2] + slide.before;
    const Expr phase = place / common * inverse % period;
    const Expr reached = slide.dilation == 1 ? place : place - phase * slide.dilation;
    source[i + 2] = reached / slide.stride;
    channel = channel * peers[i].count + phase - peers[i].first;
    is_here.insert(is_here.end(),
                   {equal(place % common, 0), less_equal(peers[i].first, phase),
                    less(phase, peers[i].first + peers[i].count), less_equal(0, reached)});
  }
  source[1] = channel * width + point[1] % width;
  return select(all_of(is_here), convolve_peers(node, wanted, peers).at(source), otherwise);
}

/// Along each axis, the first phases may have one tap more than the rest. They are computed apart,
/// since a zero in the place of the missing weight would make NaN of an infinity.
Operand phases_together(const Node& node, const Window& wanted, const Shape& shape) {
  std::vector<std::vector<Peers>> choices(1);
  for (const Slide& slide : wanted) {
    const std::int64_t period = Phases(slide).period;
    const std::int64_t longer = slide.taps % period;
    for (const std::vector<Peers>& known : std::exchange(choices, {})) {
      for (const Peers& next : {Peers{0, longer, slide.taps / period + 1},
                                Peers{longer, period - longer, slide.taps / period}}) {
        if (next.count > 0 && next.taps > 0) {
          choices.emplace_back(known).push_back(next);
        }
      }
    }
  }
  const std::vector<Axis> axes = axes_for(shape);
  Expr value = literal(node.input(0).type, 0);
  for (const std::vector<Peers>& peers : choices) {
    value = from_peers(node, wanted, peers, variables_of(axes), value);
  }
  return node.define({"shuffle", axes, value});
}

/// The convolution that gives the results at `phase` and at each stride from there.
Operand one_phase(const Node& node, const Window& wanted, const Integers& phase) {
  const Operand& w = node.input(1);
  const std::int64_t groups = node.integer("group", 1);
  const Expr depth = node.simplified(w.shape[0] / groups);
  Window window;
  Shape filters{node.simplified(w.shape[1] * groups), depth};
  Integers last_taps;
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    const Slide& slide = wanted[i];
    const std::int64_t start = phase[i] + slide.before.integer();
    const std::int64_t taps = ceil_div(slide.taps - start % slide.stride, slide.stride);
    const Expr rounds = node.simplified((slide.output - phase[i] - 1) / slide.stride + 1);
    window.push_back({slide.input, taps, 1, 1, taps - 1 - start / slide.stride, 0, rounds, true});
    filters.emplace_back(taps);
    last_taps.push_back(start % slide.stride + (taps - 1) * slide.stride);
  }
  const Operand own = node.define("phase", filters, [&](const Point& p) {
    Point source{p[0] / w.shape[1] * depth + p[1], p[0] % w.shape[1]};
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      source.push_back(last_taps[i] - p[i + 2] * wanted[i].stride);
    }
    return w.at(source);
  });
  return convolve(node, node.input(0), own, window, groups);
}

/// Each phase has a convolution of its own, with just its taps and its rounds.
Operand phases_apart(const Node& node, const Window& wanted, const Shape& shape) {
  const Point point = variables_of(axes_for(shape));
  Point source = point;
  Expr number = 0;
  std::vector<Integers> phases(1);
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    source[i + 2] = point[i + 2] / wanted[i].stride;
    number = number * wanted[i].stride + point[i + 2] % wanted[i].stride;
    for (const Integers& known : std::exchange(phases, {})) {
      for (std::int64_t next = 0; next < wanted[i].stride; ++next) {
        phases.emplace_back(known).push_back(next);
      }
    }
  }
  Shape ends;
  std::vector<Expr> values;
  for (const Integers& phase : phases) {
    values.push_back(one_phase(node, wanted, phase).at(source));
    ends.emplace_back(std::ssize(values));
  }
  return node.define({"shuffle", axes_for(shape), piecewise(number, ends, values)});
}

/// Whether a few phases, each with filters enough for a vector, would gain nothing together.
bool suits_phases_apart(const Node& node, const Window& wanted) {
  constexpr double kMostPhases = 9;
  constexpr double kMostWaste = 1.1;
  constexpr std::int64_t kFewestFilters = 8;
  const auto ratio = [](auto a, auto b) { return static_cast<double>(a) / static_cast<double>(b); };
  double phases = 1;
  double waste = 1;
  bool is_uneven = false;
  for (const Slide& slide : wanted) {
    const auto [least, most] = node.range(slide.output);
    if (slide.dilation > 1 || slide.taps < slide.stride || least < slide.stride ||
        !slide.before.constant()) {
      return false;
    }
    phases *= static_cast<double>(slide.stride);
    is_uneven |= slide.taps % slide.stride != 0;
    waste *= ratio(round_up(slide.before.integer() + most, slide.stride), most);
  }
  return phases <= kMostPhases && (is_uneven || waste > kMostWaste) &&
         node.input(1).shape[1].constant() >= kFewestFilters;
}

/// The results in each phase of the stride are an ordinary convolution with every stride-th tap,
/// and a shuffle puts them in place.
Outputs conv_transpose(const Node& node) {
  const Window wanted = transposed_window(node);
  Shape shape{node.input(0).shape[0],
              node.simplified(node.input(1).shape[1] * node.integer("group", 1))};
  std::ranges::transform(wanted, std::back_inserter(shape), &Slide::output);
  node.builder().check_limits(shape);
  return with_bias(node, suits_phases_apart(node, wanted) ? phases_apart(node, wanted, shape)
                                                          : phases_together(node, wanted, shape));
}

}  // namespace

Operators convolution_operators() {
  using enum Takes;
  return {
      {"Conv", {conv, 1, 3, floats, "auto_pad dilations group kernel_shape pads strides"}},
      {"ConvInteger",
       {conv_integer, 10, 4, bytes, "auto_pad dilations group kernel_shape pads strides"}},
      {"ConvTranspose",
       {conv_transpose, 1, 3, floats,
        "auto_pad dilations group kernel_shape output_padding output_shape pads strides",
        "`SAME` padding always gives the input times the stride."}},
  };
}

}  // namespace tunefarm::importer
