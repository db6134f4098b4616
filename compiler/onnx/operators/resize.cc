// Resampling, one axis at a time. Coordinates are exact fractions, so that sizes can be symbolic.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

#include "compiler/ir/affine.h"
#include "compiler/onnx/operators.h"
#include "support/basics.h"

namespace tunefarm::importer {
namespace {

struct Fraction {
  Expr top;
  Expr bottom;
};

/// How one axis is resampled.
struct Stretch {
  Expr input;
  Expr output;
  Fraction scale{1, 1};
  std::optional<Expr> stored = {};  ///< The float that the model holds, if `scale` only nears it.
};

Expr float32(double value) {
  return literal(Type::float32, value);
}

/// The simplest fraction that rounds to the same float: 0.6 is 3/5.
Fraction simplest_fraction(double scale) {
  std::array<std::int64_t, 2> top{0, 1};
  std::array<std::int64_t, 2> bottom{1, 0};
  for (double rest = scale;; rest = 1 / (rest - std::floor(rest))) {
    const auto whole = static_cast<std::int64_t>(rest);
    top = {top[1], whole * top[1] + top[0]};
    bottom = {bottom[1], whole * bottom[1] + bottom[0]};
    if (static_cast<float>(static_cast<double>(top[1]) / static_cast<double>(bottom[1])) == scale) {
      return {top[1], bottom[1]};
    }
  }
}

Fraction ratio(const Node& node, const Expr& top, const Expr& bottom) {
  if (top.constant() && bottom.constant()) {
    const std::int64_t common =
        std::max<std::int64_t>(std::gcd(top.integer(), bottom.integer()), 1);
    return {top.integer() / common, bottom.integer() / common};
  }
  const auto whole = exact_quotient(top, bottom, node.builder().sizes());
  return whole ? Fraction{*whole, 1} : Fraction{top, bottom};
}

/// ONNX multiplies in float32, where 90 times 1.3 is just under 117. A run does that too, unless
/// the fraction gives the same at every size.
Expr scaled_size(const Node& node, const Stretch& stretch) {
  constexpr std::int64_t kMostSizes = 1 << 20;
  const auto exact = [&](const Expr& n) { return n * stretch.scale.top / stretch.scale.bottom; };
  if (!stretch.stored) {
    return node.simplified(exact(stretch.input));
  }
  const auto agrees = [&](std::int64_t n) {
    return static_cast<std::int64_t>(static_cast<float>(n) *
                                     static_cast<float>(stretch.stored->real())) ==
           n * stretch.scale.top.integer() / stretch.scale.bottom.integer();
  };
  const auto [low, high] = node.range(stretch.input);
  if (stretch.stored->op() == Op::real && high - low <= kMostSizes &&
      std::ranges::all_of(std::views::iota(low, high + 1), agrees)) {
    return node.simplified(exact(stretch.input));
  }
  const Expr most = stretch.stored->op() == Op::real ? exact(stretch.input) + 1 : kMaxOpenSize;
  return node.extent(cast(Type::int64, cast(Type::float32, stretch.input) * *stretch.stored), most);
}

void stretch_by_scales(const Node& node, const std::vector<Expr>& scales,
                       const std::vector<Stretch*>& stretches) {
  constexpr std::int64_t kFine = 1 << 28;
  for (std::size_t i = 0; i < scales.size(); ++i) {
    const Expr scale = cast(Type::float32, scales[i]);
    node.require(all_of({less_equal(float32(0x1p-16), scale), less_equal(scale, float32(0x1p16))}),
                 "its scales must be from 1/65536 to 65536");
    Stretch& stretch = *stretches[i];
    if (scale.op() != Op::real) {
      stretch.scale = {maximum(cast(Type::int64, scale * float32(kFine)), 1), kFine};
      stretch.stored = scale;
    } else if (stretch.scale = simplest_fraction(scale.real());
               scale.real() * static_cast<double>(stretch.scale.bottom.integer()) !=
               static_cast<double>(stretch.scale.top.integer())) {
      stretch.stored = scale;
    }
    stretch.output = scaled_size(node, stretch);
  }
}

void stretch_to_sizes(const Node& node, const Shape& sizes,
                      const std::vector<Stretch*>& stretches) {
  node.builder().check_limits(sizes);
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    if (stretches[i]->input == 0 && sizes[i] != 0) {
      throw InputError("it has nothing to stretch: {}", node.describe(0));
    }
    stretches[i]->output = sizes[i];
    stretches[i]->scale = ratio(node, sizes[i], stretches[i]->input);
  }
  const std::string policy =
      node.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  if (policy == "stretch" || stretches.empty()) {
    return;
  }
  Fraction scale = stretches[0]->scale;
  for (const Stretch* other : stretches | std::views::drop(1)) {
    const Expr gain = other->scale.top * scale.bottom - scale.top * other->scale.bottom;
    const Expr wins = policy == "not_larger" ? less(gain, 0) : less(0, gain);
    scale = {node.simplified(select(wins, other->scale.top, scale.top)),
             node.simplified(select(wins, other->scale.bottom, scale.bottom))};
  }
  for (Stretch* stretch : stretches) {
    stretch->scale = scale;
    stretch->output =
        node.extent((2 * stretch->input * scale.top + scale.bottom) / (2 * scale.bottom));
  }
}

std::vector<Stretch> stretches_of(const Node& node, bool is_old) {
  const Operand& x = node.input(0);
  std::vector<Stretch> all;
  for (const Expr& extent : x.shape) {
    all.push_back({extent, extent});
  }
  const Integers axes = node.integers("axes", axes_between(0, x.rank()));
  std::vector<Stretch*> chosen;
  for (const std::int64_t axis : node.axes({axes.begin(), axes.end()}, x.rank())) {
    chosen.push_back(&all[axis]);
  }
  const auto is_given = [&](std::size_t i) {
    return node.has_input(i) && !node.input(i).is_empty();
  };
  const std::size_t given = is_old ? 1 : (is_given(3) ? 3 : 2);
  if (!is_given(given) || (given == 3 && is_given(2)) ||
      node.input(given).shape != Shape{std::ssize(chosen)}) {
    throw InputError("it needs either scales or sizes, with one value for each of {} axes",
                     chosen.size());
  }
  if (given == 3) {
    stretch_to_sizes(node, node.sizes(given), chosen);
  } else {
    stretch_by_scales(node, node.values(given), chosen);
  }
  return all;
}

/// Where element `i` of the result lies in the input.
Fraction source_of(const Node& node, const std::string& mode, const Stretch& stretch,
                   const Expr& i) {
  const auto& [p, q] = stretch.scale;
  const Expr reach = is_formula(q) ? stretch.output * q : 0;
  const auto fits = [&](const Ranges& sizes) {
    return range_of(reach, sizes).high <= kMaxOpenElements << 14;
  };
  node.builder().table().narrow_until(reach, fits);
  if (!fits(node.builder().sizes())) {
    throw InputError("its sizes are too large to compute coordinates from");
  }
  if (mode == "asymmetric") {
    return {i * q, p};
  }
  if (mode == "tf_half_pixel_for_nn") {
    return {(2 * i + 1) * q, 2 * p};
  }
  const Expr excess = node.simplified(stretch.input * p - stretch.output * q);
  if (mode == "align_corners") {
    if (!is_formula(p)) {
      return {i * (stretch.input - 1) * q, maximum(stretch.input * p - q, 1)};
    }
    if (excess != 0) {
      throw InputError(
          "runtimes disagree on align_corners when a scale gives no whole size, and {}\n"
          "give it sizes in place of scales",
          node.describe(0));
    }
    return {i * (stretch.input - 1), maximum(stretch.output - 1, 1)};
  }
  const Expr centre = (2 * i + 1) * q - p;
  if (mode == "half_pixel_symmetric") {
    return {centre + excess, 2 * p};
  }
  return {mode == "pytorch_half_pixel" ? centre * minimum(stretch.output - 1, 1) : centre, 2 * p};
}

Expr rounded(const std::string& rule, const Fraction& x) {
  if (rule == "floor" || rule == "ceil") {
    return (rule == "ceil" ? x.top + x.bottom - 1 : x.top) / x.bottom;
  }
  return (2 * x.top + x.bottom - (rule == "round_prefer_floor" ? 1 : 0)) / (2 * x.bottom);
}

/// The nearest element for each of the result's, in float32, where the stored scale decides ties.
Operand rounded_in_floats(const Node& node, const Stretch& stretch, const std::string& coordinates,
                          const std::string& rule) {
  return node.define("nearest", {stretch.output}, [&](const Point& p) {
    const bool centred = coordinates != "asymmetric";
    Expr x = (cast(Type::float32, p[0]) + float32(centred ? 0.5 : 0)) / *stretch.stored;
    x = centred && coordinates != "tf_half_pixel_for_nn" ? x - float32(0.5) : x;
    const Expr below = unary(Op::floor, x);
    const Expr rest = x - below;
    const Expr up = rule == "round_prefer_ceil"
                        ? less_equal(float32(0.5), rest)
                        : less(float32(rule == "ceil" ? 0 : (rule == "floor" ? 1 : 0.5)), rest);
    const Expr index = cast(Type::int64, below) + cast(Type::int64, up);
    return coordinates == "pytorch_half_pixel" ? index * minimum(stretch.output - 1, 1) : index;
  });
}

Expr filter(const Node& node, bool cubic, const Expr& distance) {
  return cubic ? cubic_weight(distance, node.real("cubic_coeff_a", -0.75))
               : maximum(number(distance, 1) - absolute(distance), number(distance, 0));
}

Operand interpolate(const Node& node, const Operand& x, std::size_t axis, const Stretch& stretch,
                    const std::string& coordinates) {
  const bool cubic = node.text("mode") == "cubic";
  // Against aliasing, the filter widens as the tensor shrinks.
  const Fraction squeeze =
      node.flag("antialias")
          ? Fraction{minimum(stretch.scale.top, stretch.scale.bottom), stretch.scale.bottom}
          : Fraction{1, 1};
  const Expr reach =
      node.extent(((cubic ? 2 : 1) * squeeze.bottom + squeeze.top - 1) / maximum(squeeze.top, 1));
  const Expr narrowing = converted(x.type, node.simplified(squeeze.top)) /
                         converted(x.type, node.simplified(squeeze.bottom));
  const auto position = [&](const Expr& i, const Expr& tap) {
    const Fraction at = source_of(node, coordinates, stretch, i);
    return at.top / at.bottom + tap - (reach - 1);
  };
  const Shape table{stretch.output, node.simplified(2 * reach)};
  const Operand raw = node.define("filter", table, [&](const Point& p) {
    const Fraction at = source_of(node, coordinates, stretch, p[0]);
    const Expr tap = position(p[0], p[1]);
    const Expr distance = cast(x.type, tap * at.bottom - at.top) / cast(x.type, at.bottom);
    const Expr weight =
        filter(node, cubic, distance * (node.flag("antialias") ? narrowing : number(distance, 1)));
    const Expr inside = all_of({less_equal(0, tap), less(tap, stretch.input)});
    return node.flag("exclude_outside") ? select(inside, weight, number(distance, 0)) : weight;
  });
  const Operand total =
      reduced(node, {"sum", Op::add, table, {1}}, [&](const Point& p) { return raw.at(p); });
  const Operand weights = node.define(
      "weights", table, [&](const Point& p) { return raw.at(p) / total.broadcast_at(p); });

  const std::vector<Axis> axes = axes_for(with_axis(x.shape, axis, stretch.output));
  const Point p = variables_of(axes);
  const auto term = [&](const Expr& tap) {
    const Expr index = clamp(position(p[axis], tap), 0, stretch.input - 1);
    return x.at(with_axis(p, axis, index)) * weights.at({p[axis], tap});
  };
  if (reach != 1 && reach != 2) {
    return node.define({"resize", axes, term(variable("k")), {{"k", 2 * reach}}});
  }
  const Expr two = term(0) + term(1);
  return node.define({"resize", axes, reach == 1 ? two : two + term(2) + term(3)});
}

Outputs resize(const Node& node) {
  const bool is_old = node.opset() < 11;
  const std::vector<Stretch> stretches = stretches_of(node, is_old);
  const bool nearest = node.choice("mode", {"nearest", "linear", "cubic"}) == "nearest";
  const std::string coordinates =
      is_old ? "asymmetric"
             : node.choice("coordinate_transformation_mode",
                           {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",
                            "align_corners", "asymmetric", "tf_half_pixel_for_nn"});
  std::string rule =
      node.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
  Operand x = node.input(0);
  for (std::size_t axis = 0; axis < stretches.size(); ++axis) {
    const Stretch& stretch = stretches[axis];
    if (stretch.scale.top == stretch.scale.bottom && stretch.output == stretch.input) {
      continue;
    }
    if (!nearest && stretch.output != 0) {
      node.float_input(0);
      x = interpolate(node, x, axis, stretch, coordinates);
      continue;
    }
    if (is_old && !is_formula(stretch.scale.top)) {
      rule = "floor";
      node.require(less_equal(stretch.scale.bottom, stretch.scale.top),
                   "before opset 11, a scale that only a run knows must be at least 1");
    } else if (is_old) {
      rule = node.range(stretch.scale.top - stretch.scale.bottom).low < 0 ? "ceil" : "floor";
    }
    x = node.define("resize", with_axis(x.shape, axis, stretch.output), [&](const Point& p) {
      const bool in_floats =
          stretch.stored && coordinates != "align_corners" && coordinates != "half_pixel_symmetric";
      const Expr index = in_floats
                             ? rounded_in_floats(node, stretch, coordinates, rule).at({p[axis]})
                             : rounded(rule, source_of(node, coordinates, stretch, p[axis]));
      return x.at(with_axis(p, axis, clamp(index, 0, stretch.input - 1)));
    });
  }
  return x;
}

}  // namespace

Expr cubic_weight(const Expr& distance, double a) {
  const Expr d = absolute(distance);
  const Expr near = (number(d, a + 2) * d - number(d, a + 3)) * d * d + number(d, 1);
  const Expr far = (((d - number(d, 5)) * d + number(d, 8)) * d - number(d, 4)) * number(d, a);
  return select(less_equal(d, number(d, 1)), near,
                select(less(d, number(d, 2)), far, number(d, 0)));
}

Operators resize_operators() {
  return {
      {"Resize",
       {resize, 10, 4, Takes::numbers_or_bools,
        "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside "
        "extrapolation_value keep_aspect_ratio_policy mode nearest_mode",
        "Not `tf_crop_and_resize`, nor `align_corners` with a constant scale that gives no whole "
        "size. "
        "Only floats are interpolated."}},
      {"Upsample", {resize, 9, 2, Takes::numbers_or_bools, "mode"}},
  };
}

}  // namespace tunefarm::importer
