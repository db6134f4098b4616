#pragma once

#include <array>
#include <string_view>

#include "compiler/ir/expr.h"

/// How operations are spelled: the one table behind both the printer and the parser.
namespace tunefarm::syntax {

struct Spelling {
  Op op;
  std::string_view text;
  int precedence = 0;  ///< Of an infix operator; higher binds tighter, and all group to the left.
};

inline constexpr std::array<Spelling, 10> kInfix{{
    {Op::logical_or, "||", 1},
    {Op::logical_and, "&&", 2},
    {Op::less, "<", 3},
    {Op::less_equal, "<=", 3},
    {Op::equal, "==", 3},
    {Op::add, "+", 4},
    {Op::sub, "-", 4},
    {Op::mul, "*", 5},
    {Op::div, "/", 5},
    {Op::mod, "%", 5},
}};

inline constexpr std::array<Spelling, 19> kFunctions{{
    {Op::min, "min"},
    {Op::max, "max"},
    {Op::select, "select"},
    {Op::exp, "exp"},
    {Op::sqrt, "sqrt"},
    {Op::log, "log"},
    {Op::sin, "sin"},
    {Op::cos, "cos"},
    {Op::tanh, "tanh"},
    {Op::erf, "erf"},
    {Op::floor, "floor"},
    {Op::round, "round"},
    {Op::pow, "pow"},
    {Op::atan, "atan"},
    {Op::bit_and, "bit_and"},
    {Op::bit_or, "bit_or"},
    {Op::bit_xor, "bit_xor"},
    {Op::shift_left, "shift_left"},
    {Op::shift_right, "shift_right"},
}};

/// Before the name of a type, as in `as_int32(x)`.
inline constexpr std::string_view kReinterpret = "as_";

inline constexpr std::array<Spelling, 4> kReducers{{
    {Op::add, "sum"},
    {Op::mul, "product"},
    {Op::min, "minimum"},
    {Op::max, "maximum"},
}};

template <std::size_t N>
constexpr const Spelling* find(const std::array<Spelling, N>& table, Op op) {
  for (const Spelling& spelling : table) {
    if (spelling.op == op) {
      return &spelling;
    }
  }
  return nullptr;
}

template <std::size_t N>
constexpr const Spelling* find(const std::array<Spelling, N>& table, std::string_view text) {
  for (const Spelling& spelling : table) {
    if (spelling.text == text) {
      return &spelling;
    }
  }
  return nullptr;
}

}  // namespace tunefarm::syntax
