#pragma once

#include <bit>
#include <type_traits>
#include <utility>

#include "emulator/statement.h"

/// Makes an Action of a function on one lane's values.
namespace tunefarm::emulator {

using Bits = std::uint64_t;

template <typename Real>
using BitsOf = std::conditional_t<sizeof(Real) == 4, std::uint32_t, std::uint64_t>;

template <typename Real>
Real as_real(Bits bits) {
  return std::bit_cast<Real>(static_cast<BitsOf<Real>>(bits));
}

template <typename Real>
Bits as_bits(Real value) {
  return std::bit_cast<BitsOf<Real>>(value);
}

/// The first operand gets `function` of the bits of the `kSources` others.
template <std::size_t kSources, typename Function>
Action lanewise(const Statement& statement, Function function) {
  std::array<Register, kSources + 1> operands{};
  std::ranges::copy(statement.scalars(kSources + 1), operands.begin());
  return [=]<std::size_t... kSource>(std::index_sequence<kSource...>) -> Action {
    return [=](Warp& warp, Mask mask) {
      Lanes& result = warp.registers[operands[0]];
      const std::array sources{warp.registers[operands[kSource + 1]].data()...};
      for_lanes(mask,
                [&](std::uint32_t lane) { result[lane] = function(sources[kSource][lane]...); });
    };
  }(std::make_index_sequence<kSources>());
}

/// Calls `work` with a zero of the C++ type for a real `type`.
template <typename Work>
auto with_real(Type type, Work work) {
  return type.width == 32 ? work(0.0F) : work(0.0);
}

}  // namespace tunefarm::emulator
