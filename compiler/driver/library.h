#pragma once

#include <string>
#include <vector>

#include "compiler/graph/extract.h"
#include "compiler/graph/graph.h"
#include "compiler/ir/target.h"
#include "compiler/schedule/schedule.h"
#include "support/file.h"

namespace tunefarm {

/// Writes a shared library that holds the model, its weights and the runtime, and exports the C API
/// of tunefarm/model.h. `schedules` has one for each task of `extraction.on_run`. The same
/// arguments give the same bytes. Throws ScheduleError, or Error as `write_file` does.
void write_library(const Graph& graph, const Extraction& extraction,
                   const std::vector<Schedule>& schedules, const Target& target, const Path& path);

/// Writes a task's text, schedule, loop nest, LLVM IR and assembly to `stem` plus an ending each.
void write_listings(const Task& task, const Schedule& schedule, const Target& target,
                    const Path& stem);

}  // namespace tunefarm
