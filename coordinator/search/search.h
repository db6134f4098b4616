#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "coordinator/commons.h"
#include "coordinator/search/agenda.h"

namespace tunefarm::coordinator {

using TaskSearches = Commons<search::Explorer>;

/// The thinking half of a job: works out its tasks, and spends trials where the model's time is.
/// Jobs that have a task in common search it together, so neither repeats the other's trials.
class Search {
 public:
  /// Works out the job's Agenda, which may take long. It does not touch `shared`.
  Search(
      const db::JobRecord& job, TaskSearches& shared, const FindPlan& find_plan = {},
      const std::function<bool()>& may_go_on = [] { return true; }, const Sites& overruled = {});

  std::vector<db::JobTask> tasks() const {
    return {agenda_.workload.tasks.begin(), agenda_.workload.tasks.end()};
  }

  /// Joins the shared searches, learns from stored trials, and returns the workload that goes on
  /// from them. Call it once.
  Workload resume(const db::History& history);

  /// Fewer than were asked for means that there are no more.
  std::vector<Candidate> propose(const SearchRequest& request);

 private:
  std::vector<std::optional<Candidate>> next_for(const std::vector<std::size_t>& tasks,
                                                 bool at_random);
  void share_out(const SearchRequest& request, std::vector<Candidate>& candidates);
  void observe(const Observation& observation, bool is_own);
  void resume_guest(Guest& guest, const db::History& history);
  void resume_task(std::size_t task, const std::vector<const db::TrialRecord*>& trials);
  void enter(std::size_t task, const db::Challenger& challenger);

  std::int64_t job_;
  db::Setting setting_;
  TaskSearches* shared_;
  Agenda agenda_;
  std::vector<Candidate> unconfirmed_;  ///< Those that are owed a race. They go first.
};

}  // namespace tunefarm::coordinator
