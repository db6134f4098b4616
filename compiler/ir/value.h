#pragma once

#include <cstdint>
#include <limits>

#include "compiler/ir/expr.h"

/// What each operation means, on single values in float64.
namespace tunefarm {

/// The true value of one element.
struct Value {
  std::int64_t integer = 0;  ///< Of an integer or a boolean.
  double real = 0;           ///< Of a float.

  /// The scale of the rounding error that float32 arithmetic, in any order, leaves in `real`. It
  /// follows each operation, and grows with the square root of a sum's length. It is infinite where
  /// that error could tip a comparison or a floor, so that more than one result is right. Where it
  /// could tip a rounding to the nearest, it is just enough to allow the neighbour, and so it is
  /// for the integers that follow from that. Arithmetic in float64 is allowed the same.
  double noise = 0;
};

inline constexpr double kUndecided = std::numeric_limits<double>::infinity();

/// The most that a result may be off, in units of its noise. One dropped term of a sum of K is at
/// least 0.25 / sqrt(K), and this allows about 2e-6 * sqrt(K): apart until K is 100,000.
inline constexpr double kNoiseMargin = 8;

/// The most that rounding to float32 changes a number, as a share of it.
inline constexpr double kRounding = 0x1p-24;

/// Any arithmetic, comparison or function, on operands of one type. A function ignores `b`.
Value apply(Op op, Type operands, const Value& a, const Value& b = {});

Value convert(Type from, Type to, const Value& value);
Value reinterpret(Type from, Type to, const Value& value);

/// Element `position` of dense data of `type`.
Value load_value(Type type, const void* data, std::int64_t position);
void store_value(Type type, void* data, std::int64_t position, const Value& value);

}  // namespace tunefarm
