#pragma once

#include <optional>

#include "compiler/ir/target.h"
#include "compiler/space/choice.h"

namespace tunefarm {

/// Together they schedule every stage. It takes any valid task.
Sketches sketches_for(const Task& task, const Target& target);

/// The same with Winograd's method, in tiles of that size, for each convolution that it suits.
/// Nothing if there is none.
std::optional<Sketches> winograd_sketches(const Task& task, std::int64_t size,
                                          const Target& target);

/// For a task that works row by row: each row goes through all the stages while it is in the cache,
/// and vectors run along it, in reductions too.
///
///   parallel block:
///     for each row of the block:
///       for each stage:  for each vector of the row:  ...
std::optional<Sketches> row_sketch(const Task& task, const Target& target);

/// If the task has one result and works row by row, how many of that result's axes number the rows.
std::optional<std::size_t> row_axes_of(const Task& task);

}  // namespace tunefarm
