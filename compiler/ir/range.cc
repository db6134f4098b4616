#include "compiler/ir/range.h"

#include <algorithm>
#include <set>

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

/// A sum of products of parts that are never negative, each counted from its least value.
using Polynomial = std::map<std::multiset<Expr>, Range>;

bool is_sum_or_product(const Expr& expr) {
  return expr.op() == Op::add || expr.op() == Op::sub || expr.op() == Op::mul;
}

Polynomial from_least(const Expr& expr, const Ranges& ranges) {
  constexpr std::size_t kMostTerms = 256;
  const auto exactly = [](std::int64_t value) { return Range{value, value}; };
  if (!is_sum_or_product(expr)) {
    const Range own = range_of(expr, ranges);
    return own.low < 0 || own.low == own.high
               ? Polynomial{{{}, own}}
               : Polynomial{{{}, exactly(own.low)}, {{expr}, exactly(1)}};
  }
  const Polynomial left = from_least(expr[0], ranges);
  Polynomial result = expr.op() == Op::mul ? Polynomial() : left;
  const auto add = [&](const std::multiset<Expr>& parts, Range factor) {
    Range& sum = result.try_emplace(parts, exactly(0)).first->second;
    sum = sum + factor;
  };
  for (const auto& [parts, factor] : from_least(expr[1], ranges)) {
    if (expr.op() != Op::mul) {
      add(parts, factor * exactly(expr.op() == Op::add ? 1 : -1));
      continue;
    }
    for (const auto& [others, other_factor] : left) {
      std::multiset<Expr> both = parts;
      both.insert(others.begin(), others.end());
      add(both, factor * other_factor);
    }
  }
  return result.size() > kMostTerms ? Polynomial{{{}, Range()}} : result;
}

/// It sees that `n * m - n` is never negative, if m is at least 1.
Range range_of_polynomial(const Expr& expr, const Ranges& ranges) {
  Range sum{0, 0};
  for (auto [parts, term] : from_least(expr, ranges)) {
    for (const Expr& part : parts) {
      const Range own = range_of(part, ranges);
      term = term * Range{0, own.high - own.low};
    }
    sum = sum + term;
  }
  return sum;
}

/// What a sum or a product is made of, which says whether its terms may cancel.
struct Makeup {
  bool has_product = false;
  bool has_negative_term = false;
};

Range term_by_term(const Expr& expr, const Ranges& ranges, Makeup& makeup) {
  if (!is_sum_or_product(expr)) {
    return range_of(expr, ranges);
  }
  const Range a = term_by_term(expr[0], ranges, makeup);
  const Range b = term_by_term(expr[1], ranges, makeup);
  makeup.has_product |= expr.op() == Op::mul && a.low != a.high && b.low != b.high;
  makeup.has_negative_term |=
      expr.op() == Op::mul ? a.high < 0 || b.high < 0 : expr.op() == Op::sub && b.low != b.high;
  return combine(expr.op(), a, b);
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
  if (!is_sum_or_product(expr)) {
    return combine(expr.op(), range_of(expr[0], ranges), range_of(expr[1], ranges));
  }
  Makeup makeup;
  const Range rough = term_by_term(expr, ranges, makeup);
  if (rough.low >= 0 || rough == Range() || !makeup.has_product || !makeup.has_negative_term) {
    return rough;
  }
  const Range fine = range_of_polynomial(expr, ranges);
  return {std::max(rough.low, fine.low), std::min(rough.high, fine.high)};
}

}  // namespace tunefarm
