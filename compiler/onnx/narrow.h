#pragma once

#include "compiler/onnx/operand.h"

namespace tunefarm::importer {

/// One of ONNX's types of 8 bits or fewer that the compiler lacks. A byte holds each of the
/// integers, and float32 each of the floats.
struct Narrow {
  /// What a float does with the codes at its top.
  enum class Top : std::uint8_t {
    numbers,
    nan,       ///< The last one is NaN.
    ieee,      ///< Infinity, and then NaNs.
    signless,  ///< Numbers, and NaN takes the place of -0.
  };

  std::int64_t number;  ///< In ONNX.
  std::string_view name;
  std::int64_t bits;
  Type held;
  int fraction_bits = 0;
  int bias = 0;
  double largest = 0;
  Top top = Top::numbers;

  /// The value of `code`, an int32 that holds the bits.
  Expr decoded(const Expr& code) const;

  /// The value that `x` is cast to. An integer wraps, and a float that is too large for it does not
  /// stay a number unless it `saturates`.
  Expr rounded(const Expr& x, bool saturates) const;
};

const Narrow* narrow_type(std::int64_t number);

}  // namespace tunefarm::importer
