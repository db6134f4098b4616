#pragma once

#include <limits>
#include <span>
#include <string_view>

#include "compiler/foreign/datum.h"
#include "support/error.h"

namespace tunefarm::foreign {

/// The most work that one formula may take, in steps and in items of lists.
inline constexpr std::int64_t kMostSteps = 1 << 20;

/// The numbers that a value lies between. By default it may be anything, even no number.
struct Span {
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();

  static Span of(const Datum& value) {
    return value.is_number() ? Span{value.number(), value.number()} : Span();
  }

  bool may_be_true() const { return low != 0 || high != 0; }
  bool may_be_false() const { return low <= 0 && high >= 0; }
  Span with(const Span& other) const {
    return {std::min(low, other.low), std::max(high, other.high)};
  }
};

/// A division by zero.
class Undefined : public InputError {
 public:
  Undefined() : InputError("it divides by zero") {}
};

/// One of Python's operators or functions.
struct Operation {
  std::string_view name;   ///< A unary operator's starts with "unary ", and an index's is "[]".
  std::size_t fewest = 2;  ///< Operands.
  std::size_t most = 2;
  Datum (*apply)(std::span<const Datum>) = nullptr;

  /// Of one or two operands whose spans are finite. It may be missing.
  Span (*bound)(Span, Span) = nullptr;
};

/// Null if there is none.
const Operation* operation_named(std::string_view name);

}  // namespace tunefarm::foreign
