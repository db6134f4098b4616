#pragma once

#include <vector>

#include "compiler/ir/target.h"
#include "compiler/schedule/hand.h"
#include "search/problem.h"

/// A tensor task as the search sees it. A recipe is a schedule's text.
namespace tunefarm::coordinator {

/// One for each of its spaces, the default's first. Throws InputError if the task requires an
/// intrinsic that it cannot use.
std::vector<search::Problem> problems_of(const Task& task, const Target& target);

/// Of just the points that `hand` leaves open. It has no estimate.
std::vector<search::Problem> problems_of(const Task& task, const HandSchedule& hand);

}  // namespace tunefarm::coordinator
