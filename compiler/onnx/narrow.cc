#include "compiler/onnx/narrow.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace tunefarm::importer {
namespace {

using Top = Narrow::Top;

constexpr std::array<Narrow, 9> kNarrowTypes{{
    {17, "float8e4m3fn", 8, Type::float32, 3, 7, 448, Top::nan},
    {18, "float8e4m3fnuz", 8, Type::float32, 3, 8, 240, Top::signless},
    {19, "float8e5m2", 8, Type::float32, 2, 15, 57344, Top::ieee},
    {20, "float8e5m2fnuz", 8, Type::float32, 2, 16, 57344, Top::signless},
    {21, "uint4", 4, Type::uint8},
    {22, "int4", 4, Type::int8},
    {23, "float4e2m1", 4, Type::float32, 1, 1, 6},
    {25, "uint2", 2, Type::uint8},
    {26, "int2", 2, Type::int8},
}};

Expr single(double value) {
  return literal(Type::float32, value);
}

Expr word(std::int64_t value) {
  return integer_literal(Type::int32, value);
}

}  // namespace

const Narrow* narrow_type(std::int64_t number) {
  const auto* found = std::ranges::find(kNarrowTypes, number, &Narrow::number);
  return found == kNarrowTypes.end() ? nullptr : found;
}

Expr Narrow::decoded(const Expr& code) const {
  const Expr sign = word(1 << (bits - 1));
  if (!is_float(held)) {
    return cast(held, is_unsigned(held) ? code : binary(Op::bit_xor, code, sign) - sign);
  }
  const Expr magnitude = code % sign;
  const Expr unit = word(1 << fraction_bits);
  const Expr exponent = maximum(magnitude / unit, word(1));
  const Expr power =
      reinterpret(Type::float32, (exponent + word(127 - bias - fraction_bits)) * word(1 << 23));
  Expr size = cast(Type::float32, magnitude - (exponent - word(1)) * unit) * power;
  const Expr beyond = top == Top::ieee
                          ? select(equal(magnitude % unit, word(0)), single(INFINITY), single(NAN))
                          : single(NAN);
  size =
      select(top == Top::signless ? equal(code, sign) : less(single(largest), size), beyond, size);
  return select(less(code, sign), size, size * single(-1));
}

Expr Narrow::rounded(const Expr& x, bool saturates) const {
  if (!is_float(held)) {
    return decoded(binary(Op::bit_and, cast(Type::int32, x), word((1 << bits) - 1)));
  }
  const double most = saturates || top == Top::numbers ? largest : 2 * largest;
  const Expr y = clamp(cast(Type::float32, x), single(-most), single(most));
  const Expr power = reinterpret(
      Type::float32, binary(Op::bit_and, reinterpret(Type::int32, y), word(0x7f800000)));
  const Expr spacing =
      maximum(power, single(std::ldexp(1, 1 - bias))) * single(std::ldexp(1, -fraction_bits));
  Expr near = unary(Op::round, y / spacing) * spacing;
  if (top == Top::numbers) {
    return select(equal(y, y), near, single(-0.0));
  }
  near = top == Top::signless ? near + single(0) : near;
  return saturates ? near
                   : select(less(single(largest * largest), near * near),
                            near * single(top == Top::ieee ? INFINITY : NAN), near);
}

}  // namespace tunefarm::importer
