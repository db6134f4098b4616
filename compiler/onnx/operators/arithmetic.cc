// Functions of several tensors that are broadcast together.

#include <cmath>

#include "compiler/onnx/operators.h"

namespace tunefarm::importer {
namespace {

using Function = std::function<Expr(const Expr&, const Expr&)>;

/// Folds the inputs from `first` up to `last`. Many go by halves, since a long sum would drift.
Operand folded(const Node& node, const std::string& role, const Function& function,
               std::size_t first, std::size_t last) {
  constexpr std::size_t kLongestChain = 32;
  if (last - first == 1) {
    return node.input_like(first);
  }
  const std::size_t middle = last - first > kLongestChain ? (first + last) / 2 : last - 1;
  const Operand a = folded(node, role, function, first, middle);
  const Operand b = folded(node, role, function, middle, last);
  return node.define(role, *broadcast_shapes(a.shape, b.shape), [&](const Point& p) {
    return function(a.broadcast_at(p), b.broadcast_at(p));
  });
}

Outputs combined(const Node& node, const std::string& role, const Function& function) {
  common_shape(node);
  return folded(node, role, function, 0, node.input_count());
}

Outputs paired(const Node& node, const std::string& role, const Function& function) {
  node.input(1);
  return combined(node, role, function);
}

Function operation(Op op) {
  return [op](const Expr& a, const Expr& b) { return binary(op, a, b); };
}

/// As a half of `type` would hold it, if it can.
Expr as_half(Type type, const Expr& x) {
  constexpr double kLargestFloat16 = 65504;
  const Expr rounded = cast(x.type(), cast(type, x));
  return type == Type::float16 ? select(less(number(x, kLargestFloat16), absolute(x)), x, rounded)
                               : rounded;
}

/// Two ways to one value of a half must compare equal, though only one of them went through a Cast.
template <Op kOp, bool kReversed = false>
Outputs comparison(const Node& node) {
  const char* role = kOp == Op::equal ? "equal" : (kReversed ? "greater" : "less");
  return paired(node, role, [&](Expr a, Expr b) {
    if (const std::optional<Type> half = node.unrounded_type()) {
      a = as_half(*half, a);
      b = as_half(*half, b);
    }
    return kReversed ? binary(kOp, b, a) : binary(kOp, a, b);
  });
}

Expr differ(const Expr& a, const Expr& b) {
  return negation(equal(a, b));
}

Outputs mean(const Node& node) {
  const Operand sum = combined(node, "add", std::plus())[0];
  const Expr count = literal(sum.type, static_cast<double>(node.input_count()));
  return node.define("mean", sum.shape, [&](const Point& p) { return sum.at(p) / count; });
}

/// Of floats, with the sign of the divisor.
Expr floored_remainder(const Expr& a, const Expr& b) {
  const Expr zero = number(a, 0);
  const Expr rest = a % b;
  const Expr signed_zero = select(less(b, zero), number(a, -0.0), zero);
  return select(equal(rest, zero), signed_zero,
                select(differ(less(rest, zero), less(b, zero)), rest + b, rest));
}

Outputs mod(const Node& node) {
  const bool floats = is_float(node.input(0).type);
  if (floats && !node.flag("fmod")) {
    if (node.opset() < 28) {
      throw InputError("its input {}, and floats need the attribute fmod = 1", node.describe(0));
    }
    return paired(node, "mod", floored_remainder);
  }
  if (floats || !node.flag("fmod")) {
    return paired(node, "mod", std::modulus());
  }
  return paired(node, "mod", [](const Expr& a, const Expr& b) { return a - quotient(a, b) * b; });
}

/// Wraps like a chain of products. A negative exponent rounds toward zero.
Operand integer_power(const Node& node, const Shape& shape) {
  constexpr std::int64_t kBits = 64;  // Higher powers overflow, except those of 0, 1 and -1.
  const std::vector<Axis> axes = axes_for(shape);
  const Expr x = node.input(0).broadcast_at(variables_of(axes));
  const Expr y = converted(Type::int64, node.input(1).broadcast_at(variables_of(axes)));
  const Expr one = number(x, 1);
  const Expr base = select(less(y, 0), quotient(one, x), x);
  const Expr factors = select(all_of({less_equal(0, y), less(y, kBits)}), y, kBits - 2 + y % 2);
  return node.define(
      {"pow", axes, select(less(variable("k"), factors), base, one), {{"k", kBits}}, Op::mul});
}

Outputs pow(const Node& node) {
  const Operand& x = node.input(0);
  const Operand& y = node.input(1);
  const Shape shape = common_shape(node);
  const Type real = is_float(x.type) ? x.type : Type::float32;
  const auto exponent = [&](const Point& p) { return converted(real, y.broadcast_at(p)); };
  const auto power = [&](const Point& p) {
    const Expr base = cast(real, x.broadcast_at(p));
    const double known = exponent(p).op() == Op::real ? exponent(p).real() : 0;
    if (known == 1 || known == 2 || known == 3) {
      return known == 1 ? base : (known == 2 ? base * base : base * base * base);
    }
    return binary(Op::pow, base, exponent(p));
  };
  if (is_float(x.type)) {
    return node.define("pow", shape, power);
  }
  Operand exact = integer_power(node, shape);
  if (!is_float(y.type)) {
    return exact;
  }
  return node.define("pow", shape, [&](const Point& p) {
    return select(equal(unary(Op::floor, exponent(p)), exponent(p)), exact.at(p),
                  cast(x.type, power(p)));
  });
}

Outputs prelu(const Node& node) {
  if (common_shape(node) != node.input(0).shape) {
    throw InputError("its slope does not broadcast to its input: {}, and {}", node.describe(1),
                     node.describe(0));
  }
  return paired(node, "prelu", [](const Expr& x, const Expr& slope) {
    return x * select(less(x, number(x, 0)), slope, number(x, 1));
  });
}

Outputs where(const Node& node) {
  if (node.input(0).type != Type::boolean) {
    throw InputError("its condition {}, but must be bool\nput a Cast before it", node.describe(0));
  }
  const Operand& otherwise = node.input_like(2, 1);
  return node.define("where", common_shape(node), [&](const Point& p) {
    return select(node.input(0).broadcast_at(p), node.input(1).broadcast_at(p),
                  otherwise.broadcast_at(p));
  });
}

}  // namespace

Shape common_shape(const Node& node) {
  std::vector<std::size_t> all;
  for (std::size_t i = 0; i < node.input_count(); ++i) {
    if (node.has_input(i)) {
      all.push_back(i);
    }
  }
  if (const std::optional<Shape> shape = node.broadcast(all)) {
    return *shape;
  }
  for (auto second = all.begin() + 1;; ++second) {
    const auto first = std::find_if(all.begin(), second,
                                    [&](std::size_t i) { return !node.broadcast({i, *second}); });
    if (first != second || second + 1 == all.end()) {
      throw InputError(
          "its inputs do not broadcast together: {}, and {}\n"
          "counting from the last axis, each two extents must be equal, or one of them be 1",
          node.describe(first != second ? *first : all[0]), node.describe(*second));
    }
  }
}

Expr quotient(const Expr& a, const Expr& b) {
  if (is_float(a.type()) || is_unsigned(a.type())) {
    return a / b;
  }
  const Expr zero = number(a, 0);
  const Expr rounded_down = all_of({less(a / b, zero), differ(a % b, zero)});
  return select(rounded_down, a / b + number(a, 1), a / b);
}

Operators arithmetic_operators() {
  using enum Takes;
  using N = const Node&;
  constexpr std::size_t kMany = kMaxNodeOperands;
  return {
      {"Add", {[](N n) { return paired(n, "add", std::plus()); }, 7, 2, numbers}},
      {"Sub", {[](N n) { return paired(n, "sub", std::minus()); }, 7, 2, numbers}},
      {"Mul", {[](N n) { return paired(n, "mul", std::multiplies()); }, 7, 2, numbers}},
      {"Div", {[](N n) { return paired(n, "div", quotient); }, 7, 2, numbers}},
      {"Mod", {mod, 10, 2, numbers, "fmod", "Not of float64."}},
      {"Pow", {pow, 7, 2, numbers, "", "An integer to a fractional power is computed in float32."}},
      {"PRelu", {prelu, 7, 2, numbers}},
      {"Sum", {[](N n) { return combined(n, "add", std::plus()); }, 1, kMany, numbers}},
      {"Min", {[](N n) { return combined(n, "min", minimum); }, 1, kMany, numbers}},
      {"Max", {[](N n) { return combined(n, "max", maximum); }, 1, kMany, numbers}},
      {"Mean", {mean, 1, kMany, floats}},
      {"Equal", {comparison<Op::equal>, 7, 2, numbers_or_bools}},
      {"Less", {comparison<Op::less>, 7, 2, numbers}},
      {"LessOrEqual", {comparison<Op::less_equal>, 12, 2, numbers}},
      {"Greater", {comparison<Op::less, true>, 7, 2, numbers}},
      {"GreaterOrEqual", {comparison<Op::less_equal, true>, 12, 2, numbers}},
      {"And", {[](N n) { return paired(n, "and", operation(Op::logical_and)); }, 7, 2, bools}},
      {"Or", {[](N n) { return paired(n, "or", operation(Op::logical_or)); }, 7, 2, bools}},
      {"Xor", {[](N n) { return paired(n, "xor", differ); }, 7, 2, bools}},
      {"Where", {where, 9, 3, anything}},
  };
}

}  // namespace tunefarm::importer
