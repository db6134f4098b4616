#pragma once

#include <functional>

#include "coordinator/workload.h"
#include "search/explorer.h"

namespace tunefarm::coordinator {

/// Gives the stored plan that a job should follow, for the model with that key.
using FindPlan = std::function<std::optional<db::PlanRecord>(const std::string& model)>;

/// What a job's program comes to. Each kind of program has a function that makes one, and throws
/// InputError if the program or the target is not valid.
struct Agenda {
  struct Subject {
    std::shared_ptr<search::Explorer> explorer = {};  ///< Null for a task that is left out.
    std::optional<search::Explorer> by_hand = {};     ///< It proposes in the other's place.

    search::Explorer& proposer() { return by_hand ? *by_hand : *explorer; }
  };

  Workload workload;
  std::vector<Subject> subjects = {};  ///< One for each of its tasks.
};

/// A model, or a task file. The tasks are those of the stored plan, if that fits the program, and
/// otherwise extracted. For a big model this takes long, so it calls `may_go_on` often. Once that
/// is false, it leaves the lighter tasks out.
Agenda model_agenda(const db::JobRecord& job, const FindPlan& find_plan,
                    const std::function<bool()>& may_go_on, const Sites& overruled);

/// A user's kernel, with the configurations that its parameters span, or else those that follow it.
Agenda kernel_agenda(const db::JobRecord& job);

}  // namespace tunefarm::coordinator
