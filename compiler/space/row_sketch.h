#pragma once

#include <optional>
#include <string>

#include "compiler/ir/target.h"
#include "compiler/space/choice.h"

namespace tunefarm {

/// For a task that works row by row: each row goes through all the stages while it is in the cache,
/// and vectors run along it, in reductions too.
///
///   parallel block:
///     for each row of the block:
///       for each stage:  for each vector of the row:  ...
///
/// A link of a chain has no blocks of its own, and is computed at its `strip` loop.
std::optional<Sketches> row_sketch(const Task& task, const Target& target,
                                   const std::optional<std::string>& strip = {});

/// If the task has one result and works row by row, how many of that result's axes number the rows.
std::optional<std::size_t> row_axes_of(const Task& task);

}  // namespace tunefarm
