#include "compiler/ir/range.h"

#include <algorithm>

namespace tunefarm {
namespace {

Range quotient(Range a, Range b) {
  if (b.low < 0) {
    return {};
  }
  const std::int64_t least = std::max<std::int64_t>(b.low, 1);
  Range result{std::min(floor_div(a.low, least), floor_div(a.low, b.high)),
               std::max(floor_div(a.high, least), floor_div(a.high, b.high))};
  if (b.low == 0) {
    result = {std::min<std::int64_t>(result.low, 0), std::max<std::int64_t>(result.high, 0)};
  }
  return result;
}

Range remainder(Range a, Range b) {
  if (b.low < 0) {
    return {};
  }
  const std::int64_t most = std::max<std::int64_t>(b.high - 1, 0);
  return {0, a.low >= 0 ? std::min(a.high, most) : most};
}

Range combine(Op op, Range a, Range b) {
  switch (op) {
    case Op::add:
      return a + b;
    case Op::sub:
      return a + b * Range{-1, -1};
    case Op::mul:
      return a * b;
    case Op::div:
      return quotient(a, b);
    case Op::mod:
      return remainder(a, b);
    case Op::min:
      return {std::min(a.low, b.low), std::min(a.high, b.high)};
    case Op::max:
      return {std::max(a.low, b.low), std::max(a.high, b.high)};
    default:
      return {};
  }
}

}  // namespace

Range operator+(Range a, Range b) {
  Range sum;
  const bool wraps = __builtin_add_overflow(a.low, b.low, &sum.low) ||
                     __builtin_add_overflow(a.high, b.high, &sum.high);
  return wraps ? Range{} : sum;
}

Range operator*(Range a, Range b) {
  Range product{Range{}.high, Range{}.low};
  for (const std::int64_t x : {a.low, a.high}) {
    for (const std::int64_t y : {b.low, b.high}) {
      std::int64_t corner = 0;
      if (__builtin_mul_overflow(x, y, &corner)) {
        return {};
      }
      product = {std::min(product.low, corner), std::max(product.high, corner)};
    }
  }
  return product;
}

Range range_of(const Expr& expr, const Ranges& ranges) {
  if (expr.op() == Op::integer) {
    return {expr.integer(), expr.integer()};
  }
  if (expr.op() == Op::variable) {
    const auto found = ranges.find(expr.name());
    return found == ranges.end() ? Range{} : found->second;
  }
  if (expr.type() != Type::int64 || expr.operands().size() != 2) {
    return {};
  }
  return combine(expr.op(), range_of(expr[0], ranges), range_of(expr[1], ranges));
}

}  // namespace tunefarm
