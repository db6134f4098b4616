#pragma once

#include <ranges>
#include <set>

#include "compiler/ir/text.h"
#include "compiler/plan/plan.h"
#include "tests/coordinator/memory_database.h"
#include "tests/coordinator/simulation/worker.h"

namespace tunefarm::coordinator::simulation {

/// What must hold in every history. Each check throws what did not.
class Auditor {
 public:
  Auditor(const MemoryDatabase& database, Tally& tally) : database_(database), tally_(tally) {}

  /// A job that goes on from stored trials may screen one leader of each task again.
  void allow_second_screenings(std::int64_t count) { second_screenings_ += count; }

  void check_acknowledged(std::int64_t trial) {
    ensure(std::ranges::count(database_.trials, trial, &db::TrialRecord::id) == 1,
           "a trial is stored, once, before it is acknowledged");
    ++tally_["trials acknowledged"];
  }

  void check_status(const wire::Submit& job, const Envelope& said) {
    if (said.has_refusal()) {
      ensure(said.refusal().cause() == wire::Refusal::UNKNOWN_JOB, "no job fails");
      return;
    }
    std::int64_t& most_shown = most_trials_shown_[job.job()];
    const wire::JobStatus& status = said.status();
    const auto [timed, failed] = stored_for(job.job());
    ensure(status.trials() <= timed && status.failures() <= failed, "only what is stored is shown");
    ensure(status.number() == 0 || status.trials() >= most_shown, "no count goes down");
    most_shown = std::max(most_shown, status.trials());
    if (status.state() == wire::JobStatus::DONE && job.max_trials() > 0 && !job.detached()) {
      ensure(status.exhausted() || timed + failed >= job.max_trials(), "no trial is lost");
    }
    if (status.state() != wire::JobStatus::RUNNING && status.tasks_size() > 0) {
      const Plan plan = parse_plan(database_.plans.at(key_of(parse_task(job.program()))).text);
      for (const wire::TaskStatus& task : status.tasks()) {
        ensure(task.unsearched() || plan.schedules.contains(task.key()),
               "a job's plan is stored before its end is shown");
      }
    }
  }

  void check_the_end() {
    check_trials();
    check_jobs();
    check_winners();
    check_plans();
  }

 private:
  /// The distinct candidates that the job has checked and timed, and those that failed.
  std::pair<std::int64_t, std::int64_t> stored_for(std::int64_t job) const {
    std::set<std::string> timed;
    std::int64_t failed = 0;
    for (const db::TrialRecord& trial : database_.trials) {
      if (trial.job == job && trial.versus_default && !trial.final) {
        timed.insert(trial.task + trial.schedule);
      }
      failed += trial.job == job && !trial.versus_default ? 1 : 0;
    }
    return {std::ssize(timed), failed};
  }

  void check_trials() {
    std::set<std::int64_t> ids;
    std::set<std::string> runs;
    std::set<std::string> screened;
    for (const db::TrialRecord& trial : database_.trials) {
      ensure(ids.insert(trial.id).second, "no two trials have one id");
      ensure(trial.set_aside || runs.insert(trial.driver).second, "no result is stored twice");
      const bool is_again = trial.versus_default && !trial.final &&
                            !screened.insert(trial.task + trial.schedule).second;
      ensure(!is_again || --second_screenings_ >= 0,
             "only an unconfirmed leader is screened again");
      tally_["candidates set aside"] += trial.set_aside ? 1 : 0;
    }
  }

  void check_jobs() {
    for (const auto& [id, job] : database_.jobs) {
      const auto [timed, failed] = stored_for(id);
      ensure(job.standing.trials == timed && job.standing.failures == failed,
             "a job counts each of its trials once");
      ensure(job.record.max_trials == 0 || timed <= job.record.max_trials, "a job keeps its limit");
      // A late copy of a request can reopen a job just as its coordinator dies. With no client, it
      // is then shown as set aside.
      const bool is_forsaken = job.standing.state == "running" && !job.record.detached;
      ++tally_["jobs " + (is_forsaken ? "set_aside" : job.standing.state)];
    }
  }

  void check_winners() const {
    for (const db::WinnerRecord& winner : database_.winners) {
      const bool is_default = winner.best_time == winner.default_time;
      ensure(is_default ||
                 (!Nature(winner.schedule).is_wrong && winner.best_time < winner.default_time),
             "a winner is right, and no slower than the default");
      ensure(std::abs(Nature(winner.schedule).ms - winner.best_time.count()) < 1e-9,
             "a winner has its own time");
    }
  }

  void check_plans() {
    for (const db::PlanRecord& stored : database_.plans | std::views::values) {
      for (const auto& [key, planned] : parse_plan(stored.text).schedules) {
        const auto has_passed = [&](const db::TrialRecord& trial) {
          return trial.task == key && trial.schedule == planned.schedule && trial.versus_default;
        };
        ensure(std::ranges::any_of(database_.trials, has_passed) &&
                   planned.best_time <= planned.default_time,
               "a plan's schedule has passed its check, and is no slower than the default");
        tally_["choices in models"] += planned.instead_of.empty() ? 0 : 1;
      }
    }
  }

  const MemoryDatabase& database_;
  Tally& tally_;
  std::int64_t second_screenings_ = 0;
  std::map<std::int64_t, std::int64_t> most_trials_shown_;  ///< By job.
};

}  // namespace tunefarm::coordinator::simulation
