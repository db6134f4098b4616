#pragma once

#include <map>
#include <string>
#include <variant>
#include <vector>

#include "compiler/ir/range.h"

namespace tunefarm {

/// What the user says of a model's symbolic dimensions, by name. Each has a range, which may be one
/// value, or else the name of another dimension that it always equals.
using Dimensions = std::map<std::string, std::variant<Range, std::string>>;

/// Reads the values of --dim: "batch=8", "seq=1..512" or "total=seq". Throws InputError.
Dimensions parse_dimensions(const std::vector<std::string>& flags);

}  // namespace tunefarm
