#pragma once

#include <vector>

#include "compiler/ir/task.h"

namespace tunefarm {

/// Cuts the ranges of a task's sizes into up to eight boxes that together hold every value, and
/// returns the task for each. A band has its own text and key, so it is tuned and stored like any
/// task, and a library picks the band's kernel in each run.
///
/// Only products are cut: twice in the sizes of the result, which decide the blocks, and once in
/// any other, which decides whether the arithmetic or the stores take the time.
/// Where the size `stepping` is 1 they have bands of their own besides.
std::vector<Task> split_into_bands(const Task& task, const std::string& stepping = "");

}  // namespace tunefarm
