#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace tunefarm::runtime {

/// A formula of the dimensions. Division rounds down.
struct Extent {
  enum class Kind : std::int64_t { constant, dimension, add, sub, mul, div, mod, min, max };

  Kind kind = Kind::constant;
  std::int64_t value = 0;  ///< The constant, or the dimension's number.
  std::vector<Extent> operands = {};

  void fields(auto& visit) { visit(kind, value, operands); }
};

std::int64_t evaluate(const Extent& extent, std::span<const std::int64_t> sizes);

}  // namespace tunefarm::runtime
