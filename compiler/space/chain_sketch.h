#pragma once

#include <optional>
#include <vector>

#include "compiler/ir/target.h"
#include "compiler/space/choice.h"

namespace tunefarm {

/// Fuses the links of a chain on a CPU. The result is cut into strips of whole lines, and each
/// strip goes through all the links while it is in the cache:
///
///   parallel strip:
///     for each link:  for each tile of what the strip needs of it:  ...
///
/// Where a link has a window, neighbouring strips both compute the lines that they share. Nothing
/// if there is no way to cut it that leaves most of the work unrepeated.
std::optional<Sketches> chain_sketches(const std::vector<Task>& links, const Target& target);

}  // namespace tunefarm
