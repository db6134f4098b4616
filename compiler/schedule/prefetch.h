#pragma once

#include "compiler/ir/loops.h"
#include "compiler/schedule/regions.h"

namespace tunefarm {

/// Makes `body`, which reads `region` of `tensor`, also fetch the equally long stretch of memory
/// that follows it. The fetches are spread evenly over the innermost loops that read `used`, which
/// is the tensor or what the step first makes of it. So memory works all through the step, and not
/// in one burst at the start of the next.
///
///   cursor = the region's size
///   for ...:
///     fetch tensor[the region's start + cursor]
///     cursor += size / steps
Block add_prefetches(Block body, const Tensor& tensor, const Region& region,
                     const std::string& used, const Ranges& ranges);

/// Fetches the element of `stage` at `point`, and those of the task's inputs that it reads there.
Block fetches_for(const LoopPlan& plan, const Stage& stage, const std::vector<Expr>& point,
                  const Ranges& ranges);

}  // namespace tunefarm
