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

/// The sizes that matter, of all that the model takes.
struct Mostly {
  Range range;
};

/// What the user says of a model's symbolic dimensions, by name. A range may be one value.
using Dimensions = std::map<std::string, std::variant<Range, Tie, Mostly>>;

/// Reads each name's size, range or sum: "8", "1..512", "past+1" or "mostly:8..64". Throws
/// InputError.
Dimensions parse_dimensions(const std::map<std::string, std::string>& texts);

}  // namespace tunefarm
