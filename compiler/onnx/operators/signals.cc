// Fourier transforms, and the windows and filters that go with them.

#include <array>
#include <numbers>

#include "compiler/onnx/operators.h"
#include "compiler/onnx/tensors.h"

namespace tunefarm::importer {
namespace {

Expr precise(double value) {
  return literal(Type::float64, value);
}

Expr angle_of(const Expr& step, const Expr& period) {
  return cast(Type::float64, step) * precise(2 * std::numbers::pi) / cast(Type::float64, period);
}

/// The lengths of the passes that a transform takes. A prime, or an open length, is one pass.
Shape passes_for(const Expr& length) {
  constexpr std::int64_t kLongestPass = 32;
  if (!length.constant()) {
    return {length};
  }
  Shape passes;
  std::int64_t left = length.integer();
  for (std::int64_t factor = kLongestPass; factor > 1; --factor) {
    for (; left > 1 && left % factor == 0; left /= factor) {
      passes.emplace_back(factor);
    }
  }
  return left > 1 || passes.empty() ? joined(passes, {left}) : passes;
}

/// Stockham's transform of [row, time, part], where the parts are the real one and any imaginary.
/// Each pass joins `radix` transforms of interleaved samples into one that is so much longer.
Operand transformed(const Node& node, Operand x, bool inverse) {
  constexpr std::int64_t kLargestTable = 1 << 18;
  const Expr length = x.shape[1];
  Expr done = 1;
  for (const Expr& radix : passes_for(length)) {
    const Expr longer = node.simplified(done * radix);
    const Operand roots = node.define("roots", {longer, 2, x.shape[2]}, [&](const Point& p) {
      const Expr angle = angle_of(p[0], longer);
      const Expr turn = cast(Type::float64, inverse ? p[1] - p[2] : p[2] - p[1]);
      return cast(x.type,
                  select(equal(p[1], p[2]), unary(Op::cos, angle), unary(Op::sin, angle) * turn));
    });
    const Formula root = [&](const Point& p) {
      return roots.at({p[0] * p[2] % longer, p[1], p[3]});
    };
    const bool is_tabled = radix.constant() && longer.integer() * radix.integer() <= kLargestTable;
    const Operand table =
        is_tabled ? node.define("twiddles", {longer, 2, radix, x.shape[2]}, root) : roots;
    const Expr groups = length.constant() ? node.simplified(length / longer) : 1;
    const Operand sums = reduced(
        node,
        {"fourier", Op::add, {x.shape[0], groups, longer, 2, radix, x.shape[2]}, {4, 5}, false},
        [&](const Point& p) {
          return x.at({p[0], (p[1] + p[4] * groups) * done + p[2] % done, p[5]}) *
                 (is_tabled ? table.at(part(p, 2, 6)) : root(part(p, 2, 6)));
        });
    x = reshaped(node, sums, {x.shape[0], length, 2});
    done = longer;
  }
  return x;
}

void check_parts(const Node& node, std::int64_t least_rank) {
  const Operand& x = node.input(0);
  if (x.rank() < least_rank || (x.shape.back() != 1 && !node.fit_axis(0, x.rank() - 1, 2))) {
    throw InputError(
        "its input {}, but its last axis must hold the real part and any imaginary one",
        node.describe(0));
  }
}

Expr length_in(const Node& node, std::size_t index) {
  node.scalar(index);
  return node.sizes(index)[0];
}

Outputs fourier_known(const Node& node) {
  const std::int64_t rank = node.input(0).rank();
  const std::int64_t given = node.opset() < 20
                                 ? node.integer("axis", 1)
                                 : (node.has_input(2) ? node.known_integers(2).at(0) : -2);
  const auto axis = static_cast<std::int64_t>(node.axis(given, rank));
  if (axis == rank - 1) {
    throw InputError("its last axis holds the parts of each number, and cannot be transformed");
  }
  const bool inverse = node.flag("inverse");
  const bool mirrors = inverse && node.flag("onesided");
  const Operand x = moved(node, node.input(0), axis, rank - 2);
  const Expr& own = x.shape[rank - 2];
  const Expr length =
      node.has_input(1) ? length_in(node, 1) : node.extent(mirrors ? 2 * (own - 1) : own);
  const Operand rows =
      reshaped(node, x, {node.product(part(x.shape, 0, rank - 2)), own, x.shape.back()});
  const Operand whole = node.define("pad", with_axis(rows.shape, 1, length), [&](const Point& p) {
    const Expr time = mirrors ? minimum(p[1], length - p[1]) : p[1];
    const Expr value = select(less(time, own), rows.at(with_axis(p, 1, time)), literal(x.type, 0));
    return mirrors ? value * cast(x.type, select(less(time, p[1]), 1 - 2 * p[2], 1)) : value;
  });
  const Operand all = transformed(node, whole, inverse);
  const Expr kept = node.flag("onesided") && !inverse ? minimum(length / 2 + 1, length) : length;
  const Operand result = node.define(
      "slice", {rows.shape[0], kept, mirrors ? 1 : 2},
      [&](const Point& p) { return inverse ? all.at(p) / cast(x.type, length) : all.at(p); });
  return moved(node,
               reshaped(node, result, joined(part(x.shape, 0, rank - 2), part(result.shape, 1, 3))),
               rank - 2, axis);
}

Outputs fourier(const Node& node) {
  check_parts(node, 2);
  return for_any_axes(node, {2, node.input(0).rank()}, fourier_known);
}

Outputs short_time_fourier(const Node& node) {
  enum : std::uint8_t { kStep = 1, kWindow, kLength };
  const bool has_window = node.has_input(kWindow);
  if (node.input(0).rank() > 3 ||
      (!node.has_input(kLength) && (!has_window || node.input(kWindow).rank() != 1))) {
    throw InputError("it needs a signal of [batch, time, part], and a window or a frame_length");
  }
  if (node.input(0).rank() != 2) {
    check_parts(node, 3);
  }
  const Expr step = length_in(node, kStep);
  const Expr length =
      node.has_input(kLength) ? length_in(node, kLength) : node.input(kWindow).shape[0];
  if ((has_window && !node.fit(kWindow, {length})) ||
      (length.constant() && !node.fit_at_least(0, 1, length.integer()))) {
    throw InputError("its frames of {} do not fit its window or its signal: {}",
                     node.builder().text(length), node.describe(0));
  }
  const Operand x =
      reshaped(node, node.input(0),
               node.input(0).rank() == 2 ? joined(node.input(0).shape, {1}) : node.input(0).shape);
  node.require(all_of({less(0, step), less_equal(length, x.shape[1])}),
               "its frame_step must be at least 1, and a frame must fit in its signal");
  const Expr count = node.simplified(maximum((x.shape[1] - length) / maximum(step, 1) + 1, 0));
  const Operand frames =
      node.define("frames", {x.shape[0], count, length, x.shape[2]}, [&](const Point& p) {
        const Expr sample = x.at({p[0], p[1] * maximum(step, 1) + p[2], p[3]});
        return has_window ? sample * node.input_like(kWindow).at({p[2]}) : sample;
      });
  const Operand all = reshaped(
      node,
      transformed(node,
                  reshaped(node, frames, {node.product({x.shape[0], count}), length, x.shape[2]}),
                  false),
      with_axis(frames.shape, 3, 2));
  return node.define(
      "slice",
      with_axis(all.shape, 2,
                node.integer("onesided", 1) != 0 ? minimum(length / 2 + 1, length) : length),
      [&](const Point& p) { return all.at(p); });
}

Outputs cosine_window(const Node& node, const std::array<double, 3>& weights) {
  const Expr length = length_in(node, 0);
  return node.define("window", {length}, [&](const Point& p) {
    const Expr angle = angle_of(p[0], node.integer("periodic", 1) != 0 ? length : length - 1);
    return cast(type_from_onnx(node.integer("output_datatype", 1)),
                precise(weights[0]) - precise(weights[1]) * unary(Op::cos, angle) +
                    precise(weights[2]) * unary(Op::cos, angle + angle));
  });
}

/// Triangles whose corners are evenly spaced in mels. That scale is the logarithm of 700 + hertz.
Outputs mel_weights(const Node& node) {
  const Expr bands = length_in(node, 0);
  const Expr length = length_in(node, 1);
  const auto setting = [&](std::size_t index) {
    return converted(Type::float64, node.scalar(index));
  };
  const Operand corners = node.define("corners", {bands + 2}, [&](const Point& p) {
    const Expr low = setting(3) + precise(700);
    const Expr share = cast(Type::float64, p[0]) / cast(Type::float64, bands + 2);
    const Expr hertz =
        low * binary(Op::pow, (setting(4) + precise(700)) / low, share) - precise(700);
    return unary(Op::floor, cast(Type::float64, length + 1) * hertz / setting(2));
  });
  return node.define("mel", {length / 2 + 1, bands}, [&](const Point& p) {
    const Expr bin = cast(Type::float64, p[0]);
    const Expr peak = corners.at({p[1] + 1});
    const Expr foot = select(less(bin, peak), corners.at({p[1]}), corners.at({p[1] + 2}));
    const Expr slope =
        select(equal(foot, peak), precise(0), maximum((bin - foot) / (peak - foot), precise(0)));
    return cast(type_from_onnx(node.integer("output_datatype", 1)),
                select(equal(bin, peak), precise(1), slope));
  });
}

}  // namespace

Operators signal_operators() {
  using enum Takes;
  using N = const Node&;
  constexpr std::string_view kWindow = "output_datatype periodic";
  constexpr std::string_view kPasses =
      "Its time grows with the square of a length that is open, or a large prime.";
  return {
      {"BlackmanWindow",
       {[](N n) { return cosine_window(n, {0.42, 0.5, 0.08}); }, 17, 1, integers, kWindow}},
      {"DFT", {fourier, 17, 3, floats, "axis inverse onesided", kPasses}},
      {"HammingWindow",
       {[](N n) { return cosine_window(n, {25.0 / 46, 21.0 / 46, 0}); }, 17, 1, integers, kWindow}},
      {"HannWindow",
       {[](N n) { return cosine_window(n, {0.5, 0.5, 0}); }, 17, 1, integers, kWindow}},
      {"MelWeightMatrix", {mel_weights, 17, 5, integers, "output_datatype"}},
      {"STFT", {short_time_fourier, 17, 4, floats, "onesided", kPasses}},
  };
}

}  // namespace tunefarm::importer
