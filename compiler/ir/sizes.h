#pragma once

#include <cstdint>
#include <vector>

#include "compiler/ir/task.h"

/// The values of a task's symbolic sizes at which it is planned, timed and checked.
namespace tunefarm {

/// A value for each of a task's sizes, in order.
using SizeValues = std::vector<std::int64_t>;

/// `task` with the range of each size narrowed to one value.
Task at_sizes(Task task, const SizeValues& values);

/// About the geometric middle of each range. Sketches plan for it, and figures are quoted at it.
SizeValues typical_sizes(const Task& task);
Ranges typical_ranges(const Task& task);

/// Three points spread over the ranges, the typical one among them. Fewer if they coincide, and
/// only that one for a heavy task.
std::vector<SizeValues> timing_sizes(const Task& task);

/// The ends of the ranges, and then, for each size in turn, values that leave every kind of tail.
/// A heavy task has each size at its upper end alone. Of a range that goes on past the usual
/// sizes, it has their end and a value past it.
std::vector<SizeValues> checking_sizes(const Task& task);

/// The floating-point operations in one run at the typical sizes.
double typical_flops(const Task& task);

}  // namespace tunefarm
