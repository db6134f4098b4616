#include "compiler/foreign/operations.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "compiler/ir/type.h"
#include "support/basics.h"

namespace tunefarm::foreign {
namespace {

using Operands = std::span<const Datum>;
__extension__ using Wide = __int128;

constexpr std::size_t kAnyCount = kMostSteps;

Datum narrowed(Wide value) {
  if (value != static_cast<std::int64_t>(value)) {
    throw InputError("a number in it does not fit in 64 bits");
  }
  return static_cast<std::int64_t>(value);
}

Datum to_whole(double value) {
  return narrowed(std::abs(value) < 0x1p64 ? static_cast<Wide>(value) : Wide{1} << 64);
}

bool are_whole(Operands x) {
  return std::ranges::all_of(x, &Datum::is_whole);
}

template <typename Function>
Datum arithmetic(Operands x) {
  return are_whole(x) ? narrowed(Function()(Wide{x[0].whole()}, Wide{x[1].whole()}))
                      : Datum(Function()(x[0].number(), x[1].number()));
}

template <typename Function>
Datum bitwise(Operands x) {
  return Function()(x[0].whole(), x[1].whole());
}

Datum plus(Operands x) {
  if (x[0].is_list()) {
    Datum::List both = x[0].list();
    both.insert(both.end(), x[1].list().begin(), x[1].list().end());
    return both;
  }
  return x[0].is_string() ? Datum(x[0].string() + x[1].string()) : arithmetic<std::plus<>>(x);
}

double quotient(Operands x) {
  return x[1].number() == 0 ? throw Undefined() : x[0].number() / x[1].number();
}

Datum floor_quotient(Operands x) {
  const double rough = std::floor(quotient(x));
  return are_whole(x) ? Datum(floor_div(x[0].whole(), x[1].whole())) : Datum(rough);
}

Datum modulus(Operands x) {
  const double rough = x[0].number() - std::floor(quotient(x)) * x[1].number();
  return are_whole(x) ? Datum(floor_mod(x[0].whole(), x[1].whole())) : Datum(rough);
}

Datum power(Operands x) {
  const double rough = std::pow(x[0].number(), x[1].number());
  if (!are_whole(x) || x[1].whole() < 0) {
    return rough;
  }
  if (std::abs(rough) < 2) {
    return to_whole(rough);
  }
  Datum result = std::int64_t{1};
  for (std::int64_t left = x[1].whole(); left > 0; --left) {  // It soon overflows, or ends.
    result = narrowed(Wide{result.whole()} * x[0].whole());
  }
  return result;
}

int shift_of(const Datum& distance) {
  if (distance.whole() < 0 || distance.whole() > 63) {
    throw InputError("it shifts by {}", distance.whole());
  }
  return static_cast<int>(distance.whole());
}

Datum is_in(Operands x) {
  return x[1].is_string() ? x[1].string().find(x[0].string()) != std::string::npos
                          : contains(x[1].list(), x[0]);
}

Datum item_of(Operands x) {
  const std::int64_t size = std::ssize(x[0].list());
  const std::int64_t index = x[1].whole();
  if (index < -size || index >= size) {
    throw InputError("a list of {} has no item {}", size, index);
  }
  return x[0].list()[index < 0 ? index + size : index];
}

Datum counting(Operands x) {
  const Wide end = x[x.size() == 1 ? 0 : 1].whole();
  const Wide step = x.size() == 3 ? x[2].whole() : 1;
  Datum::List items;
  for (Wide at = x.size() == 1 ? 0 : x[0].whole(); step > 0 ? at < end : at > end; at += step) {
    if (std::ssize(items) == kMostSteps) {
      throw InputError("a range may have up to {} items", kMostSteps);
    }
    items.push_back(narrowed(at));
  }
  return items;
}

/// Of one list, or of several values.
template <bool kLargest>
Datum extremum(Operands x) {
  const Operands items = x.size() == 1 ? Operands(x[0].list()) : x;
  if (items.empty()) {
    throw InputError("an empty list has no {}", kLargest ? "max" : "min");
  }
  return kLargest ? *std::max_element(items.begin(), items.end())
                  : *std::min_element(items.begin(), items.end());
}

template <typename Function, std::int64_t kStart>
Datum folded(Operands x) {
  return std::accumulate(x[0].list().begin(), x[0].list().end(), Datum(kStart),
                         [](const Datum& so_far, const Datum& item) {
                           return arithmetic<Function>(std::array{so_far, item});
                         });
}

Datum ascending(Operands x) {
  Datum::List items = x[0].list();
  std::stable_sort(items.begin(), items.end());
  return items;
}

template <double (*kRound)(double)>
Datum rounded(Operands x) {
  return x[0].is_whole() ? Datum(x[0].whole()) : to_whole(kRound(x[0].number()));
}

/// For a function whose extremes lie at the corners.
template <typename Function>
Span at_corners(Span a, Span b) {
  const Function of;
  const auto [low, high] = std::minmax<double>(
      {of(a.low, b.low), of(a.low, b.high), of(a.high, b.low), of(a.high, b.high)});
  return {low, high};
}

Span truth_span(bool is_sure, bool is_possible) {
  return {is_sure ? 1.0 : 0.0, is_possible ? 1.0 : 0.0};
}

Span bound_less(Span a, Span b) {
  return truth_span(a.high < b.low, a.low < b.high);
}

Span bound_equal(Span a, Span b) {
  return truth_span(a.low == b.high && a.high == b.low, a.low <= b.high && b.low <= a.high);
}

Span negated(Span a) {
  return truth_span(!a.may_be_true(), a.may_be_false());
}

Span bound_quotient(Span a, Span b) {
  return b.may_be_false() ? Span() : at_corners<std::divides<>>(a, b);
}

Span bound_floor_quotient(Span a, Span b) {
  const Span exact = bound_quotient(a, b);
  return {std::floor(exact.low), std::floor(exact.high)};
}

Span bound_power(Span a, Span b) {
  const auto raised = [](double base, double exponent) { return std::pow(base, exponent); };
  return a.low > 0 ? at_corners<decltype(raised)>(a, b) : Span();
}

// clang-format off
const std::vector<Operation> kOperations{
    {"+", 2, 2, plus, at_corners<std::plus<>>},
    {"-", 2, 2, arithmetic<std::minus<>>, at_corners<std::minus<>>},
    {"*", 2, 2, arithmetic<std::multiplies<>>, at_corners<std::multiplies<>>},
    {"/", 2, 2, [](Operands x) { return Datum(quotient(x)); }, bound_quotient},
    {"//", 2, 2, floor_quotient, bound_floor_quotient},
    {"%", 2, 2, modulus, [](Span, Span b) { return b.with({0, 0}); }},
    {"**", 2, 2, power, bound_power},
    {"pow", 2, 2, power, bound_power},
    {"<<", 2, 2, [](Operands x) { return narrowed(Wide{x[0].whole()} << shift_of(x[1])); }},
    {">>", 2, 2, [](Operands x) { return Datum(x[0].whole() >> shift_of(x[1])); }},
    {"&", 2, 2, bitwise<std::bit_and<>>},
    {"|", 2, 2, bitwise<std::bit_or<>>},
    {"^", 2, 2, bitwise<std::bit_xor<>>},
    {"==", 2, 2, [](Operands x) { return Datum(x[0] == x[1]); }, bound_equal},
    {"!=", 2, 2, [](Operands x) { return Datum(x[0] != x[1]); }, [](Span a, Span b) { return negated(bound_equal(a, b)); }},
    {"<", 2, 2, [](Operands x) { return Datum(x[0] < x[1]); }, bound_less},
    {">", 2, 2, [](Operands x) { return Datum(x[1] < x[0]); }, [](Span a, Span b) { return bound_less(b, a); }},
    {"<=", 2, 2, [](Operands x) { return Datum(!(x[1] < x[0])); }, [](Span a, Span b) { return negated(bound_less(b, a)); }},
    {">=", 2, 2, [](Operands x) { return Datum(!(x[0] < x[1])); }, [](Span a, Span b) { return negated(bound_less(a, b)); }},
    {"in", 2, 2, is_in},
    {"not in", 2, 2, [](Operands x) { return Datum(!is_in(x).truth()); }},
    {"unary not", 1, 1, [](Operands x) { return Datum(!x[0].truth()); }, [](Span a, Span) { return negated(a); }},
    {"unary -", 1, 1, [](Operands x) { return arithmetic<std::minus<>>(std::array{Datum(), x[0]}); }, [](Span a, Span) { return Span{-a.high, -a.low}; }},
    {"unary +", 1, 1, [](Operands x) { return plus(std::array{Datum(), x[0]}); }},
    {"unary ~", 1, 1, [](Operands x) { return Datum(~x[0].whole()); }},
    {"[]", 2, 2, item_of},
    {"[,]", 0, kAnyCount, [](Operands x) { return Datum(Datum::List(x.begin(), x.end())); }},
    {"abs", 1, 1, [](Operands x) { return x[0].is_whole() ? narrowed(std::max(Wide{x[0].whole()}, -Wide{x[0].whole()})) : Datum(std::abs(x[0].number())); }},
    {"all", 1, 1, [](Operands x) { return Datum(std::ranges::all_of(x[0].list(), &Datum::truth)); }},
    {"any", 1, 1, [](Operands x) { return Datum(std::ranges::any_of(x[0].list(), &Datum::truth)); }},
    {"bool", 1, 1, [](Operands x) { return Datum(x[0].truth()); }},
    {"ceil", 1, 1, rounded<std::ceil>},
    {"float", 1, 1, [](Operands x) { return Datum(x[0].number()); }},
    {"floor", 1, 1, rounded<std::floor>},
    {"int", 1, 1, rounded<std::trunc>},
    {"len", 1, 1, [](Operands x) { return Datum(x[0].is_string() ? std::ssize(x[0].string()) : std::ssize(x[0].list())); }},
    {"list", 1, 1, [](Operands x) { return Datum(x[0].list()); }},
    {"log2", 1, 1, [](Operands x) { return Datum(std::log2(x[0].number())); }},
    {"max", 1, kAnyCount, extremum<true>, [](Span a, Span b) { return Span{std::max(a.low, b.low), std::max(a.high, b.high)}; }},
    {"min", 1, kAnyCount, extremum<false>, [](Span a, Span b) { return Span{std::min(a.low, b.low), std::min(a.high, b.high)}; }},
    {"prod", 1, 1, folded<std::multiplies<>, 1>},
    {"range", 1, 3, counting},
    {"round", 1, 1, rounded<std::nearbyint>},
    {"sorted", 1, 1, ascending},
    {"sqrt", 1, 1, [](Operands x) { return Datum(std::sqrt(x[0].number())); }},
    {"str", 1, 1, [](Operands x) { return Datum(x[0].text()); }},
    {"sum", 1, 1, folded<std::plus<>, 0>}};
// clang-format on

}  // namespace

const Operation* operation_named(std::string_view name) {
  const auto found = std::ranges::find(kOperations, name, &Operation::name);
  return found == kOperations.end() ? nullptr : &*found;
}

}  // namespace tunefarm::foreign
