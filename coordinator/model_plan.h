#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "coordinator/contest.h"

namespace tunefarm::coordinator {

/// Throws InputError unless its source and dimensions are within the limits, and fit a plan's text.
void check_subject(const PlanSubject& subject);

/// The row that holds `plan`. Nothing if that is too big for a message.
std::optional<db::PlanRecord> plan_record(const Plan& plan);

/// A job's plan as it grows. Each task runs with its shared winner, unless the model's finals made
/// a choice in its place. A choice binds this model alone. It does no I/O.
class ModelPlan {
 public:
  struct Pick {
    PlannedSchedule planned;
    bool is_proven = true;      ///< An unproven choice is neither shown nor stored.
    std::string artifact = {};  ///< Of a choice, once it is built.
  };

  /// By task. The running jobs of one model share them, so that none undoes another's.
  using Picks = std::map<std::string, Pick>;

  ModelPlan(const Workload& workload, const db::Setting& setting, Commons<Picks>& commons);

  const std::shared_ptr<Picks>& picks() const { return picks_; }

  /// An attempt at the task's stored choice, if that still overrules the winner but is not built.
  std::optional<Attempt> recall(const Contest& contest) const;

  /// Take that attempt's results. A proven choice is not timed again, and a failure needs no call.
  Contest::Sequel built(const Contest& contest, Attempt attempt);
  Contest::Sequel timed(const Contest& contest, const Attempt& attempt, const wire::Result& result);

  /// Different schedules: what the model runs with, the default, and then perhaps two of the other
  /// leaders. The contest must be open.
  std::vector<Contest::Entry> lineup(const Contest& contest, bool with_leaders) const;

  /// Of such a lineup, that one was best inside the model. It counts for nothing if another job has
  /// since found a winner that was not among them.
  void choose(const Contest& contest, const std::vector<Contest::Entry>& lineup, std::size_t best);

  /// The contest's progress, with the schedule that the model runs with.
  db::TaskProgress progress(const Contest& contest) const;

  /// With the entries of these tasks up to date, and all others as they were.
  std::optional<db::PlanRecord> record(const std::vector<std::shared_ptr<Contest>>& contests);

 private:
  /// The task's choice, if it overrules the winner of the moment.
  Pick* standing_choice(const Contest& contest) const;

  Plan plan_;
  std::shared_ptr<Picks> picks_;
};

}  // namespace tunefarm::coordinator
