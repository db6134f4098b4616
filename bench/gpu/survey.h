#pragma once

#include <vector>

#include "support/basics.h"
#include "support/file.h"

/// Timings of many candidates, to which the sketches' estimates are fitted.
///
/// A survey has a line of JSON for each task: its `task` text, `target`, `device` and `trials`. A
/// trial is [decisions, registers, spilled bytes, microseconds warm, microseconds cold], in the
/// space of the task's default.
namespace tunefarm::bench {

/// Checks and times up to `count` candidates of each task on the first GPU, as a measure worker
/// does, and prints the survey. It begins no task after `limit`. Throws Error if one is wrong.
void survey(std::size_t count, Seconds limit, const std::vector<Path>& task_files);

/// Prints how much time today's estimate loses on a survey, by taking what it ranks first.
void score_estimate(const Path& survey_file);

}  // namespace tunefarm::bench
