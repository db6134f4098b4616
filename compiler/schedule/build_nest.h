#pragma once

#include "compiler/ir/target.h"
#include "compiler/schedule/regions.h"

namespace tunefarm {

/// The loops of a stage that is computed whole, with the stages that are computed within them. On a
/// GPU that is one launch. `copies` counts the peeled tails of all a kernel's nests. Throws
/// ScheduleError.
Block build_nest(const LoopPlan& plan, const Stage& stage, const Target& target,
                 const Regions& regions, int& copies);

}  // namespace tunefarm
