#pragma once

#include <vector>

#include "coordinator/job_plan.h"
#include "coordinator/task_search.h"

namespace tunefarm::coordinator {

/// The thinking half of a job: extracts its tasks, and spends trials where the model's time is.
class Search {
 public:
  /// Throws InputError if the job's program or target is not valid.
  explicit Search(const db::JobRecord& job);

  std::vector<db::TaskRecord> tasks() const;

  /// Learns from stored trials, and returns the plan that goes on from them.
  JobPlan resume(const db::History& history);

  /// Fewer than were asked for means that there are no more.
  std::vector<Candidate> propose(const SearchRequest& request);

 private:
  void resume_task(std::size_t task, const std::vector<const db::TrialRecord*>& trials);

  JobPlan plan_;
  std::vector<TaskSearch> searches_;
};

}  // namespace tunefarm::coordinator
