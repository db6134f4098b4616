#pragma once

#include <optional>

#include "compiler/ir/task.h"

/// Quantised values as expressions. The importer writes these forms, and rewrites recognise them.
namespace tunefarm {

/// Weights that come to fewer bytes are not worth decoding in each run.
inline constexpr std::int64_t kLeastDecodedBytes = 32 << 10;

/// An integer code that stands for (code - zero) * scale.
struct Coding {
  Expr code;
  Expr zero;                       ///< Of the code's type.
  std::optional<Expr> scale = {};  ///< Without one the value is an int16, and the code a byte.
};

Expr decoded(const Coding& coding);

/// The inverse, where the code is a read.
std::optional<Coding> coding_in(const Expr& expr);

/// A float that is to become a code: value / scale + zero, rounded to even and saturated.
struct Encoding {
  Expr value;
  Expr zero;  ///< Of the code's type.
  Expr scale;
  bool is_exact = true;  ///< Otherwise it takes no division, and a tie may fall either way.
};

Expr encoded(const Encoding& encoding);
std::optional<Encoding> encoding_in(const Expr& expr);

constexpr bool is_byte(Type type) {
  return type == Type::int8 || type == Type::uint8;
}

/// How many multiply-adds of the task's products take the time of one of float32, on a processor
/// with dot products for them.
std::int64_t terms_at_once(const Task& task);

/// If `stage` gives each of its float32 values from narrower ones, such as halves or quantised
/// weights, its first read of those.
std::optional<Expr> codes_of(const Stage& stage);

}  // namespace tunefarm
