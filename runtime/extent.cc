#include "runtime/extent.h"

#include <algorithm>

namespace tunefarm::runtime {
namespace {

using Kind = Extent::Kind;

std::int64_t combine(Kind kind, std::int64_t a, std::int64_t b) {
  const auto quotient = [&] {
    return b == 0 ? 0 : a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
  };
  switch (kind) {
    case Kind::add:
      return a + b;
    case Kind::sub:
      return a - b;
    case Kind::mul:
      return a * b;
    case Kind::div:
      return quotient();
    case Kind::mod:
      return b == 0 ? 0 : a - quotient() * b;
    default:
      return kind == Kind::min ? std::min(a, b) : std::max(a, b);
  }
}

}  // namespace

std::int64_t evaluate(const Extent& extent, std::span<const std::int64_t> sizes) {
  if (extent.operands.empty()) {
    return extent.kind == Kind::constant ? extent.value : sizes[extent.value];
  }
  return combine(extent.kind, evaluate(extent.operands[0], sizes),
                 evaluate(extent.operands[1], sizes));
}

}  // namespace tunefarm::runtime
