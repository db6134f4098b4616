#include "compiler/ir/affine.h"

#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

namespace tunefarm {
namespace {

constexpr std::int64_t kHuge = std::int64_t{1} << 61;

Affine atom(const Expr& expr) {
  return {.terms = {{expr, 1}}};
}

/// a + factor * b
Affine plus(Affine a, const Affine& b, std::int64_t factor = 1) {
  a.constant = wrapping_add(a.constant, wrapping_mul(b.constant, factor));
  for (const auto& [term, coefficient] : b.terms) {
    std::int64_t& sum = a.terms[term];
    sum = wrapping_add(sum, wrapping_mul(coefficient, factor));
    if (sum == 0) {
      a.terms.erase(term);
    }
  }
  return a;
}

void collect_factors(const Expr& expr, std::multiset<Expr>& factors) {
  if (expr.op() == Op::mul) {
    collect_factors(expr[0], factors);
    collect_factors(expr[1], factors);
  } else {
    factors.insert(expr);
  }
}

Affine times(const Affine& a, const Affine& b) {
  constexpr std::size_t kMostProducts = 256;  // Multiplying out grows exponentially.
  Affine product = plus(plus({}, a, b.constant), {.terms = b.terms}, a.constant);
  if (a.terms.size() * b.terms.size() > kMostProducts) {
    return atom(to_expr(a) * to_expr(b));
  }
  for (const auto& [x, x_coefficient] : a.terms) {
    for (const auto& [y, y_coefficient] : b.terms) {
      std::multiset<Expr> factors;
      collect_factors(x * y, factors);
      const Expr sorted = std::accumulate(std::next(factors.begin()), factors.end(),
                                          *factors.begin(), std::multiplies<>());
      product = plus(std::move(product), atom(sorted), wrapping_mul(x_coefficient, y_coefficient));
    }
  }
  return product;
}

Affine product_of(const std::multiset<Expr>& factors, std::int64_t coefficient) {
  Affine product{coefficient};
  for (const Expr& factor : factors) {
    product = times(product, atom(factor));
  }
  return product;
}

/// The factors of a term of highest degree, and its coefficient. Multiplying two forms multiplies
/// their leading terms, which is what long division needs.
std::pair<std::multiset<Expr>, std::int64_t> leading_term(const Affine& form) {
  std::pair<std::multiset<Expr>, std::int64_t> leader{{}, form.constant};
  for (const auto& [term, coefficient] : form.terms) {
    std::multiset<Expr> factors;
    collect_factors(term, factors);
    if (factors.size() > leader.first.size() ||
        (factors.size() == leader.first.size() && factors < leader.first)) {
      leader = {std::move(factors), coefficient};
    }
  }
  return leader;
}

std::optional<Affine> divide_exactly(Affine rest, const Affine& divisor) {
  constexpr int kMostTerms = 64;
  const auto [factors, coefficient] = leading_term(divisor);
  Affine quotient;
  for (int round = 0; round < kMostTerms && coefficient != 0; ++round) {
    const auto [wanted, multiple] = leading_term(rest);
    if (multiple == 0) {
      return quotient;
    }
    if (floor_mod(multiple, coefficient) != 0 || !std::ranges::includes(wanted, factors)) {
      break;
    }
    std::multiset<Expr> others;
    std::ranges::set_difference(wanted, factors, std::inserter(others, others.end()));
    const Affine term = product_of(others, floor_div(multiple, coefficient));
    rest = plus(std::move(rest), times(term, divisor), -1);
    quotient = plus(std::move(quotient), term);
  }
  return std::nullopt;
}

/// A form as `divisor * whole + rest`, where `rest` has the terms that `divisor` does not divide.
struct Parts {
  Affine whole;
  Affine rest;
};

Parts separate(const Affine& form, std::int64_t divisor) {
  Parts parts{{floor_div(form.constant, divisor)}, {floor_mod(form.constant, divisor)}};
  for (const auto& [term, coefficient] : form.terms) {
    if (coefficient % divisor == 0) {
      parts.whole.terms.emplace(term, coefficient / divisor);
    } else {
      parts.rest.terms.emplace(term, coefficient);
    }
  }
  return parts;
}

/// The atom that `form` consists of, if it is `x op n` for a positive constant n.
const Expr* lone(const Affine& form, Op op) {
  if (form.constant != 0 || form.terms.size() != 1) {
    return nullptr;
  }
  const auto& [term, coefficient] = *form.terms.begin();
  const bool matches = coefficient == 1 && term.op() == op && term[1].constant().value_or(0) > 0;
  return matches ? &term : nullptr;
}

class Normalizer {
 public:
  explicit Normalizer(const Ranges& ranges) : ranges_(ranges) {}

  Affine normalize(const Expr& expr) const { return rejoin(take_apart(expr)); }

  Range range(const Affine& form) const {
    Range sum{form.constant, form.constant};
    for (const auto& [term, coefficient] : form.terms) {
      sum = sum + range_of(term, ranges_) * Range{coefficient, coefficient};
    }
    return sum;
  }

 private:
  struct Division {
    Affine quotient;
    Affine remainder;
  };

  Affine take_apart(const Expr& expr) const {
    switch (expr.op()) {
      case Op::integer:  // One near the ends of int64 is a limit or a marker, and would wrap.
        return expr.integer() / kHuge == 0 ? Affine{expr.integer()} : atom(expr);
      case Op::variable: {
        const Range known = range_of(expr, ranges_);
        return known.low == known.high ? Affine{known.low} : atom(expr);
      }
      case Op::add:
        return plus(take_apart(expr[0]), take_apart(expr[1]));
      case Op::sub:
        return plus(take_apart(expr[0]), take_apart(expr[1]), -1);
      case Op::mul:
        return times(take_apart(expr[0]), take_apart(expr[1]));
      case Op::div:
        return divide(normalize(expr[0]), normalize(expr[1])).quotient;
      case Op::mod:
        return divide(normalize(expr[0]), normalize(expr[1])).remainder;
      case Op::min:
      case Op::max:
        return extreme(expr.op(), normalize(expr[0]), normalize(expr[1]));
      default:
        return atom(map_operands(expr, [&](const Expr& e) { return simplify(e, ranges_); }));
    }
  }

  Affine extreme(Op op, const Affine& a, const Affine& b) const {
    const Range difference = range(plus(a, b, -1));
    if (difference.high <= 0 || difference.low >= 0) {
      return (difference.high <= 0) == (op == Op::min) ? a : b;
    }
    return atom(binary(op, to_expr(a), to_expr(b)));
  }

  static Division opaque(const Affine& form, const Affine& divisor) {
    const Expr x = to_expr(form);
    const Expr y = to_expr(divisor);
    return {atom(x / y), atom(x % y)};
  }

  Division divide(const Affine& form, const Affine& divisor) const {
    if (!divisor.terms.empty() || divisor.constant <= 0) {
      const auto exact = range(divisor).low > 0 ? divide_exactly(form, divisor) : std::nullopt;
      return exact ? Division{*exact, {}} : opaque(form, divisor);
    }
    const auto [whole, rest] = separate(form, divisor.constant);
    const Division of_rest = divide_rest(rest, divisor.constant);
    return {plus(whole, of_rest.quotient), of_rest.remainder};
  }

  /// Divides a form none of whose coefficients `divisor` divides.
  Division divide_rest(const Affine& rest, std::int64_t divisor) const {
    if (const auto quotient = sole_quotient(rest, divisor)) {
      return {{*quotient}, plus(rest, {divisor}, -*quotient)};
    }
    // (g * u + s) / (g * n) is u / n, where 0 <= s < g.
    for (const auto& [term, coefficient] : rest.terms) {
      const std::int64_t common = std::gcd(coefficient % divisor, divisor);
      const auto [coarse, fine] = separate(rest, common);
      if (const auto carry = common > 1 ? sole_quotient(fine, common) : std::nullopt) {
        const Division inner = divide(plus(coarse, {*carry}), {divisor / common});
        return {inner.quotient, plus(plus(fine, {common}, -*carry), inner.remainder, common)};
      }
    }
    Division result = opaque(rest, {divisor});
    if (const Expr* inner = lone(rest, Op::div)) {  // x / a / b is x / (a * b).
      result.quotient = normalize((*inner)[0] / ((*inner)[1] * divisor));
    }
    if (const Expr* inner = lone(rest, Op::mod); inner && (*inner)[1].integer() % divisor == 0) {
      result = {normalize((*inner)[0] / divisor % ((*inner)[1].integer() / divisor)),
                normalize((*inner)[0] % divisor)};
    }
    return result;
  }

  std::optional<std::int64_t> sole_quotient(const Affine& form, std::int64_t divisor) const {
    const Range known = range(form);
    const std::int64_t quotient = floor_div(known.low, divisor);
    return quotient == floor_div(known.high, divisor) ? std::optional(quotient) : std::nullopt;
  }

  /// Turns each `x / n * n + x % n` back into x, whatever both are multiplied by.
  Affine rejoin(Affine form) const {
    for (const auto& [term, coefficient] : form.terms) {
      if (form.terms.size() == 1 || (term.op() != Op::mod && term.op() != Op::mul)) {
        continue;
      }
      std::multiset<Expr> factors;
      collect_factors(term, factors);
      const auto rest = std::ranges::find(factors, Op::mod, &Expr::op);
      if (rest == factors.end() || range_of((*rest)[1], ranges_).low <= 0) {
        continue;
      }
      const Affine x = take_apart((*rest)[0]);
      const Affine n = take_apart((*rest)[1]);
      factors.erase(rest);
      const Affine scale = product_of(factors, coefficient);
      const Affine partner = times(times(divide(x, n).quotient, n), scale);
      const auto present = [&](const auto& wanted) {
        const auto found = form.terms.find(wanted.first);
        return found != form.terms.end() && found->second == wanted.second;
      };
      if (!partner.terms.empty() && std::ranges::all_of(partner.terms, present)) {
        return rejoin(plus(plus(plus(form, partner, -1), atom(term), wrapping_mul(coefficient, -1)),
                           times(x, scale)));
      }
    }
    return form;
  }

  const Ranges& ranges_;
};

/// Values read from tensors may wrap, so arithmetic on them is not an index.
bool is_index(const Expr& expr) {
  return expr.type() == Type::int64 && expr.lanes() == 1 && !expr.reads_memory();
}

Expr decide_comparison(const Expr& expr, const Ranges& ranges) {
  const Normalizer normalizer(ranges);
  const Range gap = normalizer.range(normalizer.normalize(expr[1] - expr[0]));
  const Range holds{expr.op() == Op::less ? 1 : 0, expr.op() == Op::equal ? 0 : Range{}.high};
  if (gap.low >= holds.low && gap.high <= holds.high) {
    return integer_literal(Type::boolean, 1);
  }
  return gap.high < holds.low || gap.low > holds.high ? integer_literal(Type::boolean, 0) : expr;
}

Expr decide_logic(const Expr& expr) {
  const std::int64_t decisive = expr.op() == Op::logical_or ? 1 : 0;
  for (const std::size_t side : {0, 1}) {
    if (const auto value = expr[side].constant()) {
      return *value == decisive ? expr[side] : expr[1 - side];
    }
  }
  return expr;
}

}  // namespace

Affine affine_form(const Expr& index, const Ranges& ranges) {
  return Normalizer(ranges).normalize(index);
}

Expr to_expr(const Affine& form) {
  std::optional<Expr> sum;
  for (const auto& [term, coefficient] : form.terms) {
    const bool subtract = sum && coefficient < 0;
    const std::int64_t factor = wrapping_mul(coefficient, subtract ? -1 : 1);
    const Expr multiple = factor == 1 ? term : term * factor;
    sum = sum ? binary(subtract ? Op::sub : Op::add, *sum, multiple) : multiple;
  }
  if (!sum || form.constant == 0) {
    return sum.value_or(form.constant);
  }
  return form.constant > 0 ? *sum + form.constant : *sum - wrapping_mul(form.constant, -1);
}

std::optional<Expr> exact_quotient(const Expr& dividend, const Expr& divisor,
                                   const Ranges& ranges) {
  const auto quotient = divide_exactly(affine_form(dividend, ranges), affine_form(divisor, ranges));
  return quotient ? std::optional(to_expr(*quotient)) : std::nullopt;
}

std::optional<std::int64_t> stride_in(const Affine& form, const std::string& name) {
  std::int64_t stride = 0;
  for (const auto& [term, coefficient] : form.terms) {
    if (uses_variable(term, name)) {
      if (term.op() != Op::variable) {
        return std::nullopt;
      }
      stride = coefficient;
    }
  }
  return stride;
}

std::int64_t alignment_of(const Expr& index, std::int64_t most) {
  if (index.reads_memory()) {
    return 1;
  }
  const Affine form = affine_form(index, {});
  std::int64_t bits = form.constant | most;
  for (const auto& [term, coefficient] : form.terms) {
    bits |= coefficient;
  }
  return bits & -bits;
}

std::optional<Expr> for_whole_vector(const Expr& condition, const std::string& name,
                                     std::int64_t lanes) {
  if (condition.op() != Op::less || condition[0].type() != Type::int64 ||
      condition.reads_memory()) {
    return std::nullopt;
  }
  Affine gap = affine_form(condition[0] - condition[1], {});
  const bool steps_by_one = stride_in(gap, name) == 1;
  gap.terms.erase(variable(name));
  const Expr first = to_expr(gap);
  return steps_by_one && simplify(first % lanes, {}) == 0 ? std::optional(less(first, 0))
                                                          : std::nullopt;
}

Expr simplify(const Expr& expr, const Ranges& ranges) {
  if (is_index(expr)) {
    return expr.op() == Op::integer ? expr : to_expr(affine_form(expr, ranges));
  }
  Expr simple = map_operands(expr, [&](const Expr& e) { return simplify(e, ranges); });
  switch (simple.op()) {
    case Op::less:
    case Op::less_equal:
    case Op::equal:
      return is_index(simple[0]) && is_index(simple[1]) ? decide_comparison(simple, ranges)
                                                        : simple;
    case Op::logical_and:
    case Op::logical_or:
      return decide_logic(simple);
    case Op::select:
      return simple[0].constant() ? simple[simple[0].integer() != 0 ? 1 : 2] : simple;
    default:
      return simple;
  }
}

}  // namespace tunefarm
