#pragma once

#include <string>

#include "compiler/ir/target.h"
#include "compiler/schedule/schedule.h"

namespace tunefarm {

/// One task as a small shared object that exports abi::kArtifactSymbol, for a measure worker.
/// Throws ScheduleError.
std::string build_artifact(const Task& task, const Schedule& schedule, const Target& target);

}  // namespace tunefarm
