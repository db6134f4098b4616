#pragma once

#include <memory>
#include <vector>

#include "coordinator/commons.h"
#include "coordinator/job_plan.h"
#include "coordinator/search/task_search.h"
#include "coordinator/search/tutor.h"

namespace tunefarm::coordinator {

using TaskSearches = Commons<TaskSearch>;

/// The thinking half of a job: extracts its tasks, and spends trials where the model's time is.
/// Jobs that have a task in common search it together, so neither repeats the other's trials.
class Search {
 public:
  /// Throws InputError if the job's program or target is not valid.
  Search(const db::JobRecord& job, TaskSearches& shared);

  std::vector<db::JobTask> tasks() const { return {plan_.tasks.begin(), plan_.tasks.end()}; }

  /// Learns from stored trials, and returns the plan that goes on from them.
  JobPlan resume(const db::History& history);

  /// Fewer than were asked for means that there are no more.
  std::vector<Candidate> propose(const SearchRequest& request);

 private:
  TaskSearch& proposer(std::size_t task);
  void resume_task(std::size_t task, const std::vector<const db::TrialRecord*>& trials);

  std::int64_t job_;
  Target target_;
  JobPlan plan_;
  std::optional<Tutor> tutor_;  ///< Unless the job does without learning.
  std::vector<std::shared_ptr<TaskSearch>> searches_;
  std::map<std::size_t, TaskSearch> by_hand_;  ///< These propose in the shared ones' place.
  std::vector<Candidate> unconfirmed_;  ///< Leaders that never got their final. They go first.
};

}  // namespace tunefarm::coordinator
