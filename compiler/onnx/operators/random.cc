// Random numbers. Each is a hash of its place and of a key that is new in each run.

#include <bit>
#include <numbers>

#include "compiler/onnx/operators.h"
#include "compiler/onnx/tensors.h"

namespace tunefarm::importer {
namespace {

Expr bits(std::uint64_t value) {
  return integer_literal(Type::uint64, static_cast<std::int64_t>(value));
}

/// The finaliser of Steele, Lea and Flood's SplitMix64.
Expr scrambled(Expr z) {
  const auto folded = [](const Expr& x, std::uint64_t shift) {
    return binary(Op::bit_xor, x, binary(Op::shift_right, x, bits(shift)));
  };
  z = folded(z, 30) * bits(0xbf58476d1ce4e5b9);
  return folded(folded(z, 27) * bits(0x94d049bb133111eb), 31);
}

class Draws {
 public:
  Draws(const Node& node, const Shape& shape) {
    constexpr std::uint64_t kGolden = 0x9e3779b97f4a7c15;
    const Expr draw =
        node.builder().table().add_computed("draw", node.label() + ": its key", {0, 1});
    node.builder().table().narrow(draw.name(), {0, kMaxOpenSize});
    node.builder().act({action::Draw{draw.name(), node.has("seed")}});
    const Operand key =
        node.define({"key",
                     {},
                     scrambled(cast(Type::uint64, draw) * bits(kGolden) +
                               bits(std::bit_cast<std::uint64_t>(node.real("seed", 0))))});
    bits_ = node.define("random", shape, [&](const Point& p) {
      return scrambled(key.at({}) + cast(Type::uint64, row_major(p, shape)) * bits(kGolden));
    });
  }

  /// From 0 to just under 1. Each point has two.
  Expr uniform(const Point& p, std::uint64_t which = 0) const {
    const Expr some =
        binary(Op::bit_and, binary(Op::shift_right, bits_.at(p), bits(32 * which)), bits(0xffffff));
    return cast(Type::float32, cast(Type::int32, some)) * literal(Type::float32, 0x1p-24);
  }

  /// By the method of Box and Muller.
  Expr normal(const Point& p) const {
    const Expr away = literal(Type::float32, 1) - uniform(p);
    return unary(Op::sqrt, unary(Op::log, away) * number(away, -2)) *
           unary(Op::cos, uniform(p, 1) * number(away, 2 * std::numbers::pi));
  }

 private:
  Operand bits_;
};

Type drawn_type(const Node& node) {
  return node.has("dtype") ? type_from_onnx(node.integer("dtype"))
                           : (node.has_input(0) ? node.given_type(0) : Type::float32);
}

template <bool kNormal>
Outputs random_numbers(const Node& node) {
  const Integers listed = node.integers("shape", {});
  const Shape shape = node.has_input(0) ? node.input(0).shape : Shape(listed.begin(), listed.end());
  const Draws draws(node, shape);
  const double start = node.real(kNormal ? "mean" : "low", 0);
  const double spread = kNormal ? node.real("scale", 1) : node.real("high", 1) - start;
  return node.define("draw", shape, [&](const Point& p) {
    const Expr x = kNormal ? draws.normal(p) : draws.uniform(p);
    return cast(drawn_type(node), x * number(x, spread) + number(x, start));
  });
}

Outputs bernoulli(const Node& node) {
  const Operand& chances = node.float_input(0);
  const Draws draws(node, chances.shape);
  return node.define("draw", chances.shape, [&](const Point& p) {
    return cast(drawn_type(node), less(draws.uniform(p), cast(Type::float32, chances.at(p))));
  });
}

Outputs multinomial(const Node& node) {
  const Operand& logits = node.input(0);
  if (logits.rank() != 2 || !node.fit_at_least(0, 1, 1)) {
    throw InputError("its input {}, but must be [batch, class]", node.describe(0));
  }
  const Operand totals = running(node, softmax_of(node, logits, {1}, Softmax::plain), 1, Op::add);
  const Shape shape{logits.shape[0], node.integer("sample_size", 1)};
  const Expr last = logits.shape[1] - 1;
  const Draws draws(node, shape);
  const Type type = node.has("dtype") ? drawn_type(node) : Type::int32;
  return reduced(
      node, {"draw", Op::add, joined(shape, {logits.shape[1]}), {2}, false}, [&](const Point& p) {
        const Expr mark = cast(totals.type, draws.uniform({p[0], p[1]})) * totals.at({p[0], last});
        return cast(type, all_of({less(p[2], last), less_equal(totals.at({p[0], p[2]}), mark)}));
      });
}

}  // namespace

Operators random_operators() {
  using enum Takes;
  return {
      {"Bernoulli", {bernoulli, 15, 1, convertibles, "dtype seed"}},
      {"Multinomial", {multinomial, 7, 1, floats, "dtype sample_size seed"}},
      {"RandomNormal", {random_numbers<true>, 1, 0, convertibles, "dtype mean scale seed shape"}},
      {"RandomNormalLike", {random_numbers<true>, 1, 1, convertibles, "dtype mean scale seed"}},
      {"RandomUniform", {random_numbers<false>, 1, 0, convertibles, "dtype high low seed shape"}},
      {"RandomUniformLike", {random_numbers<false>, 1, 1, convertibles, "dtype high low seed"}},
  };
}

}  // namespace tunefarm::importer
