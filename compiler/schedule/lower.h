#pragma once

#include "compiler/ir/loops.h"
#include "compiler/ir/target.h"
#include "compiler/schedule/loop_plan.h"

namespace tunefarm {

/// Trials record it, and are ranked only against trials of the same version. Builders must have the
/// coordinator's, so it goes up only with a change that would make their timings mislead. A changed
/// default needs none: it races the stored winner.
inline constexpr std::int64_t kGeneratorVersion = 4;

/// The plan's loops as a person would read them: tensors keep their axes, and nothing is unrolled
/// or vectorized yet. Throws ScheduleError.
Kernel build_loops(const LoopPlan& plan, const Target& target = {});

/// Those loops as text, with each buffer's scope and size, and a GPU's barriers.
std::string loops_text(const LoopPlan& plan, const Target& target);

/// The plan as code generators take it: flat indices, explicit vectors and placed buffers.
/// Throws ScheduleError for what shows only now, such as too long a loop to unroll, or more than a
/// GPU holds. All CPUs get the same kernel.
Kernel lower(const LoopPlan& plan, const Target& target = {});

/// The passes of `lower`, each of which relies on those before it.

/// Gives every read and store a single row-major index.
void flatten(Kernel& kernel);

/// Cuts each loop that runs along a concatenation into a loop for each of its parts, so that no
/// step has to ask which part it is in.
void cut_at_joins(Kernel& kernel);

/// Repeats the bodies of unrolled loops, and simplifies everything with what that makes known.
void unroll(Kernel& kernel);

/// Leaves out each round of a loop in which all its sums would only multiply padding by weights.
void skip_padding(Kernel& kernel);

/// Which buffers, besides accumulators, may be read up to a vector past their end.
enum class Slack : std::uint8_t { none, scratch };

/// Replaces each vectorized loop by its body on vectors, whose lanes are a power of two.
void vectorize(Kernel& kernel, Slack slack);

/// How far past its end a CPU's scratch buffer may be read: the widest vector of floats, so that a
/// tail needs no mask.
inline constexpr std::int64_t kSlack = 256;

/// Gives each scratch buffer its scope and its offset, and the kernel its memory needs.
void place_buffers(Kernel& kernel, Slack slack);

}  // namespace tunefarm
