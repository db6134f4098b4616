#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <string>

#include "compiler/ir/expr.h"

namespace tunefarm {

/// The integers from `low` to `high`, both included. The default holds every int64.
struct Range {
  std::int64_t low = std::numeric_limits<std::int64_t>::min();
  std::int64_t high = std::numeric_limits<std::int64_t>::max();

  bool operator==(const Range&) const = default;
};

/// Each holds every result of the operation, even one that wraps.
Range operator+(Range a, Range b);
Range operator*(Range a, Range b);

/// What is known about variables. One that is absent may hold anything.
using Ranges = std::map<std::string, Range>;

/// A range that holds every value of an integer expression.
Range range_of(const Expr& expr, const Ranges& ranges);

}  // namespace tunefarm
