#pragma once

#include <functional>

#include "compiler/schedule/loop_tree.h"

namespace tunefarm {

/// `body`, run only if `condition` holds.
Block guarded(const Expr& condition, Block body);

/// The body of the loop at `position` of `stage`, which `tree` has just opened, with the guards and
/// branches for every split whose tail becomes known there. `body` is called for each branch, with
/// a tree that knows the branch's extents. `copies` counts those across a kernel.
///
/// Throws ScheduleError if there are too many.
Block with_tails(const LoopPlan& plan, const Stage& stage, std::size_t position,
                 const LoopTree& tree, int& copies, const std::function<Block(LoopTree)>& body);

}  // namespace tunefarm
