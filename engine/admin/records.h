#pragma once

#include <tunefarm/results.h>

#include "engine/site/site.h"
#include "engine/winners/export_file.h"

/// Moves and trims what a farm has stored.
namespace tunefarm::engine {

/// Which winners and plans are meant: all, but for those that any of this rules out.
struct Scope {
  Path model = {};
  ModelSettings settings = {};
  Hardware hardware = {};
  std::string task = {};  ///< How their keys start.
};

/// A model with no settings of its own stands for each way in which it was tuned.
Export export_records(Site& site, const Scope& scope);

struct Counts {
  std::int64_t winners = 0;
  std::int64_t plans = 0;
};

/// Reads an export. A plan that comes without the winners of its tasks brings its own.
Export read_for_import(const Path& file);

/// Checks every schedule's steps before it stores any. Returns how many the farm took.
Counts import_records(Site& site, const Export& contents);

/// Deletes winners, and unless the scope names a task, its model's plans.
Counts forget_records(Site& site, const Scope& scope);

/// Deletes the trials that are older than `age`, and returns how many.
std::int64_t prune_trials(Site& site, Seconds age);

std::int64_t tasks_behind(const std::vector<wire::Winner>& winners);

}  // namespace tunefarm::engine
