#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "compiler/schedule/loop_plan.h"
#include "compiler/schedule/regions.h"

namespace tunefarm {

/// The lanes that a stage's private storage is rounded up to, if vectors run along its last axis.
std::int64_t spare_lanes(const Stage& stage, const Nest& nest);

/// Storage for `region` of `stage`, with no body yet. Its shape is in terms of sizes if that is all
/// that it depends on, and is otherwise the constant that holds the region in every step.
///
/// Throws ScheduleError if it is too big.
Allocate storage_for(const LoopPlan& plan, const Stage& stage, const Region& region,
                     const Ranges& ranges);

/// `body` within that storage.
Block with_storage(const LoopPlan& plan, const Stage& stage, const Region& region,
                   const Ranges& ranges, Block body, Scope scope = Scope::workspace);

}  // namespace tunefarm
