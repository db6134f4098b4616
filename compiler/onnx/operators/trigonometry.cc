// The circular and hyperbolic functions that follow from others, and their inverses.

#include <numbers>

#include "compiler/onnx/operators.h"

namespace tunefarm::importer {
namespace {

Expr root(const Expr& x) {
  return unary(Op::sqrt, x);
}

/// log(1 + x). The quotient undoes the rounding of that sum.
Expr log_of_one_more(const Expr& x) {
  const Expr one = number(x, 1);
  const Expr sum = one + x;
  const Expr logarithm = unary(Op::log, sum);
  return select(equal(sum, one), x, select(less(one, x), logarithm, logarithm * (x / (sum - one))));
}

/// Far from 0, where a square would overflow, both inverse functions are log(2x).
Expr unless_far(const Expr& x, const Expr& near) {
  return select(less(number(x, 1e9), x), unary(Op::log, x) + number(x, std::numbers::ln2), near);
}

Expr with_sign_of(const Expr& x, const Expr& size) {
  return select(less(x, number(x, 0)), number(x, 0) - size, size);
}

Expr tangent(const Expr& x) {
  return unary(Op::sin, x) / unary(Op::cos, x);
}

Expr arctangent(const Expr& x) {
  return unary(Op::atan, x);
}

Expr arcsine(const Expr& x) {
  return arctangent(x / root((number(x, 1) - x) * (number(x, 1) + x)));
}

Expr arccosine(const Expr& x) {
  return arctangent(root((number(x, 1) - x) / (number(x, 1) + x))) * number(x, 2);
}

/// e^x overflows a little before the result does, so it takes the root of that.
Expr hyperbolic_cosine(const Expr& x) {
  const Expr half = unary(Op::exp, absolute(x) * number(x, 0.5));
  return half * number(x, 0.5) * half + number(x, 0.5) / half / half;
}

Expr hyperbolic_sine(const Expr& x) {
  return unary(Op::tanh, x) * hyperbolic_cosine(x);
}

Expr area_sine(const Expr& x) {
  const Expr a = absolute(x);
  const Expr one = number(x, 1);
  return with_sign_of(x, unless_far(a, log_of_one_more(a + a * a / (one + root(one + a * a)))));
}

Expr area_cosine(const Expr& x) {
  const Expr excess = x - number(x, 1);
  return unless_far(x, log_of_one_more(excess + root(excess) * root(x + number(x, 1))));
}

Expr area_tangent(const Expr& x) {
  const Expr a = absolute(x);
  return with_sign_of(x, log_of_one_more((a + a) / (number(x, 1) - a)) * number(x, 0.5));
}

}  // namespace

Operators trigonometric_operators() {
  using enum Takes;
  using N = const Node&;
  return {
      {"Acos", {[](N n) -> Outputs { return mapped(n, "acos", arccosine); }, 7, 1, floats}},
      {"Acosh", {[](N n) -> Outputs { return mapped(n, "acosh", area_cosine); }, 9, 1, floats}},
      {"Asin", {[](N n) -> Outputs { return mapped(n, "asin", arcsine); }, 7, 1, floats}},
      {"Asinh", {[](N n) -> Outputs { return mapped(n, "asinh", area_sine); }, 9, 1, floats}},
      {"Atan", {[](N n) -> Outputs { return mapped(n, "atan", arctangent); }, 7, 1, floats}},
      {"Atanh", {[](N n) -> Outputs { return mapped(n, "atanh", area_tangent); }, 9, 1, floats}},
      {"Cosh", {[](N n) -> Outputs { return mapped(n, "cosh", hyperbolic_cosine); }, 9, 1, floats}},
      {"Sinh", {[](N n) -> Outputs { return mapped(n, "sinh", hyperbolic_sine); }, 9, 1, floats}},
      {"Tan", {[](N n) -> Outputs { return mapped(n, "tan", tangent); }, 7, 1, floats}},
  };
}

}  // namespace tunefarm::importer
