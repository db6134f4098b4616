#pragma once

#include <map>
#include <string>
#include <variant>
#include <vector>

#include "compiler/ir/range.h"

namespace tunefarm {

/// A sum of numbers and of dimensions that have ranges.
struct Tie {
  std::vector<std::string> names;
  std::int64_t constant = 0;
};

/// What the user says of a model's symbolic dimensions, by name. Each has a range, which may be one
/// value, or else always equals a sum.
using Dimensions = std::map<std::string, std::variant<Range, Tie>>;

/// Reads each name's size, range or sum: "8", "1..512" or "past+1". Throws InputError.
Dimensions parse_dimensions(const std::map<std::string, std::string>& texts);

}  // namespace tunefarm
