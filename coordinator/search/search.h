#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "compiler/schedule/hand.h"
#include "coordinator/commons.h"
#include "coordinator/workload.h"
#include "search/tutor.h"

namespace tunefarm::coordinator {

using TaskSearches = Commons<search::Explorer>;

/// Gives the stored plan that a job should follow, for the model with that key.
using FindPlan = std::function<std::optional<db::PlanRecord>(const std::string& model)>;

/// The thinking half of a job: works out its tasks, and spends trials where the model's time is.
/// Jobs that have a task in common search it together, so neither repeats the other's trials.
class Search {
 public:
  /// The tasks are those of the stored plan, if that fits the program, and otherwise extracted.
  /// For a big model this takes long, so it calls `may_go_on` often. Once that is false, it leaves
  /// the lighter tasks out. It does not touch `shared` yet, and so may run on any thread.
  /// Throws InputError if the job's program or target is not valid.
  Search(
      const db::JobRecord& job, TaskSearches& shared, const FindPlan& find_plan = {},
      const std::function<bool()>& may_go_on = [] { return true; }, const Sites& overruled = {});

  std::vector<db::JobTask> tasks() const {
    return {workload_.tasks.begin(), workload_.tasks.end()};
  }

  /// Joins the shared searches, learns from stored trials, and returns the workload that goes on
  /// from them. Call it once.
  Workload resume(const db::History& history);

  /// Fewer than were asked for means that there are no more.
  std::vector<Candidate> propose(const SearchRequest& request);

 private:
  void take_on(std::size_t number, const Task& task, const std::vector<HandSchedule>& hands,
               std::uint64_t seed);
  search::Explorer& proposer(std::size_t task);
  std::optional<Candidate> next(std::size_t task, const search::Ranker* ranker, bool at_random);
  void resume_task(std::size_t task, const std::vector<const db::TrialRecord*>& trials);
  void enter(std::size_t task, const db::Challenger& challenger);

  std::int64_t job_;
  db::Setting setting_;
  TaskSearches* shared_;
  Target target_;
  Workload workload_;
  std::optional<search::Tutor> tutor_;  ///< Unless the job does without learning.
  std::vector<std::shared_ptr<search::Explorer>> searches_;  ///< Null for a task that is left out.
  std::map<std::size_t, search::Explorer> by_hand_;  ///< These propose in the shared ones' place.
  std::vector<Candidate> unconfirmed_;               ///< Those that are owed a race. They go first.
};

}  // namespace tunefarm::coordinator
