#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "db/records.h"

/// What passes between a job's bookkeeping and its search, which run on different threads.
namespace tunefarm::coordinator {

struct Candidate {
  std::size_t task = 0;
  std::string decisions;
  std::string schedule;
};

struct TaskPlan {
  db::TaskRecord record;
  double weight = 1;       ///< How often its time counts in the model's.
  double flops = 0;        ///< At the sizes that it is timed at.
  std::int64_t bytes = 0;  ///< At the largest sizes.
  Candidate default_candidate;
  std::optional<db::WinnerRecord> winner = {};
  std::int64_t trials = 0;                   ///< Timed by this job before it was last interrupted.
  std::optional<double> largest_flops = {};  ///< If it has symbolic sizes.
};

struct JobPlan {
  db::JobRecord record;
  std::vector<TaskPlan> tasks;
  std::int64_t weight_bytes = 0;
  Seconds spent{0};
};

/// A candidate's time over the default's; nothing if it failed.
struct Observation {
  Candidate candidate;
  std::optional<double> score;
};

struct SearchRequest {
  std::int64_t job = 0;
  std::vector<Observation> observations;  ///< Since the last request.
  std::vector<Milliseconds> stakes;       ///< Each task's time in the model; 0 to leave it alone.
  std::int64_t count = 0;
};

}  // namespace tunefarm::coordinator
