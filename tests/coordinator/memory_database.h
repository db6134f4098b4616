#pragma once

#include <algorithm>
#include <map>

#include "db/records.h"

namespace tunefarm::coordinator {

/// What a db::Store does, for tests that drive the state machine through more than a server could
/// keep up with. store_test.cc shows the same of the real one.
struct MemoryDatabase : db::History {
  struct Job {
    db::JobRecord record;
    db::Standing standing;
  };

  db::Standing admit(const db::JobRecord& record) {
    const db::Standing fresh{.number = std::ssize(jobs) + 1, .device = record.setting.device};
    db::Standing& standing = jobs.try_emplace(record.id, Job{record, fresh}).first->second.standing;
    standing.state = record.detached || standing.state == "cancelled" ? standing.state : "running";
    return standing;
  }

  void commit(const db::Batch& batch) {
    for (const db::TrialRecord& trial : batch.trials) {
      (trial.disturbed ? disturbed : trials).push_back(trial);
    }
    for (const db::WinnerRecord& winner : batch.winners) {
      const auto stored = std::ranges::find(winners, winner.task, &db::WinnerRecord::task);
      if (stored == winners.end()) {
        winners.push_back(winner);
      } else if (stored->schedule == winner.beaten || !stored->searched ||
                 winner.best_time / winner.default_time <
                     stored->best_time / stored->default_time) {
        *stored = winner;
      }
    }
    if (batch.plan) {
      plans.insert_or_assign(batch.plan->model, *batch.plan);
    }
    db::Standing& standing = jobs.at(batch.job).standing;
    const std::int64_t number = standing.number;
    standing = batch.standing;
    standing.number = number;
    standing.device = batch.setting.device;
  }

  auto plan_finder() const {
    return [this](const std::string& model) {
      return plans.contains(model) ? std::optional(plans.at(model)) : std::nullopt;
    };
  }

  std::map<std::int64_t, Job> jobs;
  std::map<std::string, db::PlanRecord> plans;  ///< By model.
  std::vector<db::TrialRecord> disturbed;
};

}  // namespace tunefarm::coordinator
