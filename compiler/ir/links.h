#pragma once

#include <vector>

#include "compiler/ir/task.h"

namespace tunefarm {

/// A chain is a task whose reductions come one after another, with a single tensor between each and
/// the next. Attention is one:
///
///   scores = q * k   |   shares = softmax(scores)   |   y = shares * v
///
/// Returns each link as a task of its own, in order and with the same names. Any other task is its
/// own one link.
std::vector<Task> links_of(const Task& task);

}  // namespace tunefarm
