#pragma once

#include <string>

#include "compiler/ir/target.h"
#include "compiler/schedule/schedule.h"

namespace tunefarm {

/// The schedule of `task` that is closest to `decisions`, which won for another task or target.
/// Steps name sizes, so they seldom fit another task as they are. The decisions behind them do.
///
/// What they leave open is as in the default of the space that they are most like. Those that share
/// work out change wherever the estimate finds them clearly amiss. It knows no hand schedule's.
Schedule transferred(const std::string& decisions, const Task& task, const Target& target);

}  // namespace tunefarm
