#pragma once

#include <functional>

#include "compiler/graph/module.h"
#include "compiler/graph/partition.h"

namespace tunefarm {

/// Throws InputError unless `partition` computes just what `function` does, wherever it came from.
///
/// It replays the partition's rewrites and layouts, and makes each call's task anew from the stages
/// that the call stands for. So a plan decides how the work is cut up, and brings no arithmetic of
/// its own. `between_steps` lets a caller give way to others.
void check_fit(
    const Partition& partition, const Function& function,
    const std::function<void()>& between_steps = [] {});

}  // namespace tunefarm
