#pragma once

#include "compiler/ir/task.h"
#include "tests/testing.h"

namespace tunefarm {

/// A small chain of products, stencils, reductions, reshapes and point-by-point stages, with sizes
/// up to `largest` that seldom divide anything. Some have a symbolic size, or integer elements.
Task random_task(Dice& dice, std::int64_t largest);

/// Values to run `task` at: both ends of its sizes' ranges, and a point between.
std::vector<std::vector<std::int64_t>> sizes_to_try(const Task& task, Dice& dice);

}  // namespace tunefarm
