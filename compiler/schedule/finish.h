#pragma once

#include <string>
#include <vector>

#include "compiler/schedule/loop_plan.h"

/// A reduction that computes its reader. See the Finish step.
namespace tunefarm {

/// Throws ScheduleError unless `stage` can still finish the reader that its nest names.
void check_finish(const LoopPlan& plan, const std::string& stage);

/// The stage whose loops compute `stage`: the reduction that finishes it, or else itself.
const Stage& finisher_of(const LoopPlan& plan, const Stage& stage);

/// Stores the element of the reader that needs `result`, which is `reduction` at `point`. There may
/// be none, as in the padding of a Product.
Block finish_reader(const LoopPlan& plan, const Stage& reduction, const std::vector<Expr>& point,
                    const Expr& result, const Ranges& ranges);

}  // namespace tunefarm
