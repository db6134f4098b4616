#pragma once

#include <functional>
#include <vector>

#include "compiler/ir/task.h"
#include "measure/buffer.h"

namespace tunefarm::measure {

/// Inputs on which a mistake shows, the same in every process, at the task's largest sizes.
///
/// Floats lie between 0.5 and 1.5 with either sign, so no term of a sum is too small to miss. One
/// factor of each sum of products is scaled so that the sum stays near 1. What feeds a root, a
/// logarithm or a power is positive, and what serves as an index is in range.
///
/// An input that is not `wanted` gets an empty buffer.
std::vector<Buffer> seeded_inputs(const Task& task,
                                  const std::function<bool(const Input&)>& wanted = {});

}  // namespace tunefarm::measure
