// The instructions of tensor cores: ldmatrix and mma. A whole warp carries each out together.

#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>

#include "emulator/fault.h"
#include "emulator/lanewise.h"

namespace tunefarm::emulator {
namespace {

constexpr Mask kWholeWarp = ~Mask{0};

void require_whole_warp(Mask mask) {
  if (mask != kWholeWarp) {
    throw Fault(Fault::Kind::divergence, "only the lanes {:#x} reach what a whole warp must", mask);
  }
}

/// Each matrix has eight rows of 16 bytes, whose addresses eight lanes give. Four neighbouring
/// lanes get the four words of a row.
Action load_matrices(Statement& statement, Entry& entry) {
  statement.require("m8n8");
  const std::size_t count = statement.accept("x4") ? 4 : (statement.accept("x2") ? 2 : 1);
  if (count == 1) {
    statement.require("x1");
  }
  statement.require("shared");
  statement.require("b16");
  const std::vector<Operand> operands = statement.operands(2);
  if (operands[0].registers.size() != count || !operands[1].is_address) {
    statement.refuse();
  }
  entry.shared_grain = std::min<std::size_t>(entry.shared_grain, 4);
  return [operands](Warp& warp, Mask mask) {
    require_whole_warp(mask);
    const Lanes rows = warp.registers[operands[1].registers[0]];
    for (std::size_t matrix = 0; matrix < operands[0].registers.size(); ++matrix) {
      for_lanes(mask, [&](std::uint32_t lane) {
        const Moment& now = warp.moment_of(lane);
        const Address row = rows[8 * matrix + lane / 4] + operands[1].offset;
        if (row % 16 != 0) {
          throw Fault(Fault::Kind::misaligned, "the row at {:#x} is not aligned to 16 bytes", row);
        }
        std::uint32_t word = 0;
        std::memcpy(&word, warp.shared->read(row + 4 * (lane % 4), 4, now), 4);
        warp.registers[operands[0].registers[matrix]][lane] = word;
      });
    }
  };
}

double from_half(Bits bits) {
  return std::bit_cast<_Float16>(static_cast<std::uint16_t>(bits));
}

/// The rows of A or the columns of B, each 32 bytes deep. Line `n` lies in the lanes from 4 * (n %
/// 8) on. Its first and second 16 bytes are in different registers, as are A's upper and lower
/// rows.
std::vector<double> gather_lines(const Warp& warp, const std::vector<Register>& registers,
                                 Type type, bool is_bfloat16) {
  const std::size_t groups = registers.size() / 2;
  std::vector<double> values;
  for (std::size_t line = 0; line < 8 * groups; ++line) {
    for (std::size_t byte = 0; byte < 32; byte += type.bytes()) {
      const Lanes& lanes = warp.registers[registers[byte / 16 * groups + line / 8]];
      const Bits bits = lanes[4 * (line % 8) + byte % 16 / 4] >> (8 * (byte % 4));
      values.push_back(type.is_real()
                           ? (is_bfloat16 ? as_real<float>(bits << 16) : from_half(bits))
                           : static_cast<double>(static_cast<std::int64_t>(type.extend(bits))));
    }
  }
  return values;
}

/// D = A * B + C, for 16 x 8 results.
Action multiply_matrices(Statement& statement) {
  const bool is_real = statement.accept("m16n8k16");
  if (!is_real) {
    statement.require("m16n8k32");
  }
  bool is_bfloat16 = false;
  const auto factor_type = [&]() -> Type {
    if (is_real || !statement.accept("u8")) {
      statement.require(is_real ? (is_bfloat16 ? "bf16" : "f16") : "s8");
      return is_real ? Type{Type::Kind::real, 16} : Type{Type::Kind::signed_integer, 8};
    }
    return {Type::Kind::unsigned_integer, 8};
  };
  for (const char* part : {"row", "col", is_real ? "f32" : "s32"}) {
    statement.require(part);
  }
  is_bfloat16 = is_real && statement.accept("bf16");
  const Type first = is_bfloat16 ? Type{Type::Kind::real, 16} : factor_type();
  const std::array types{first, factor_type()};
  statement.require(is_real ? "f32" : "s32");
  const std::vector<Operand> operands = statement.operands(4);
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (operands[i].registers.size() != (i == 2 ? 2 : 4)) {
      statement.refuse();
    }
  }
  return [=](Warp& warp, Mask mask) {
    require_whole_warp(mask);
    const std::vector<double> a = gather_lines(warp, operands[1].registers, types[0], is_bfloat16);
    const std::vector<double> b = gather_lines(warp, operands[2].registers, types[1], is_bfloat16);
    const std::size_t depth = b.size() / 8;
    for_lanes(mask, [&](std::uint32_t lane) {
      std::array<Bits, 4> results{};
      for (std::size_t i = 0; i < results.size(); ++i) {
        const double* row = &a[(lane / 4 + 8 * (i / 2)) * depth];
        const double sum =
            std::inner_product(row, row + depth, &b[(2 * (lane % 4) + i % 2) * depth], 0.0);
        const Bits before = warp.registers[operands[3].registers[i]][lane];
        results[i] = is_real ? as_bits(static_cast<float>(as_real<float>(before) + sum))
                             : before + static_cast<std::int64_t>(sum);
      }
      for (std::size_t i = 0; i < results.size(); ++i) {
        warp.registers[operands[0].registers[i]][lane] = results[i];
      }
    });
  };
}

}  // namespace

Action decode_matrix(Statement& statement, Entry& entry, int level) {
  if (statement.name() == "mma" && level < 80) {
    throw Refusal("this mma needs sm_80, and the target is sm_{}", level);
  }
  statement.require("sync");
  statement.require("aligned");
  return statement.name() == "mma" ? multiply_matrices(statement) : load_matrices(statement, entry);
}

}  // namespace tunefarm::emulator
