#pragma once

#include <tunefarm/farm.h>

#include "cli/printing/json.h"
#include "support/file.h"

/// The engine's results, as several commands print them.
namespace tunefarm::cli {

/// Prints the engine's notes.
Observer noting();

/// The fields that every listing of a task has.
Json task_json(const TaskInfo& task);
Json gain_json(const Gain& gain);
Json drift_json(const std::optional<Drift>& drift);
Json planned_json(const Model& model, const Planned& planned);

/// The field `extraction`: 0 for a task file, which is not split.
int extraction_of(const Model& model);

/// Nothing if nothing was timed.
void print_gain(const Gain& gain);

/// "wrote model.so for x86-64-v3 threads=2: 14 tasks tuned, 2 on defaults; all checked".
std::string library_summary(const Path& output, const Planned& planned);

/// "x86-64-v3 threads=2" or "cuda:sm_80".
std::string target_text(const std::string& target, int threads);

}  // namespace tunefarm::cli
