#pragma once

#include "client/client.h"
#include "engine/model/imported.h"

/// Stored plans, and how they go with the winners that models share.
namespace tunefarm::engine {

struct FoundPlan : Plan {
  enum class Origin { job, import, file };

  Origin origin = Origin::file;
  std::string place = {};  ///< In its farm.
};

/// Those of the model with that key, or else of that source, or with neither, all.
std::vector<FoundPlan> plans_at(Client& farm, const std::string& model,
                                const std::string& source = "");

/// Whose partition counts for `target`: that of `device`, or else of the first device by name. It
/// is the one that a job takes. Null if there is none.
const FoundPlan* leading_plan(const std::vector<FoundPlan>& plans, const Target& target,
                              const std::string& device);

/// The keys of all their tasks, and of `own`.
std::vector<std::string> keys_of(const std::vector<FoundPlan>& plans, const Phase& own);

PlannedSchedule as_planned(const wire::Winner& winner);

/// Makes `winners` what the plan's model takes: its own schedule where that overrules the shared
/// winner. A file's also stands in where there is none, while a farm has then forgotten that.
void apply_plan(const FoundPlan& plan, std::vector<wire::Winner>& winners);

/// Gives each other task of `plan` the shared winner of today, or none.
void refresh_plan(Plan& plan, const std::vector<wire::Winner>& winners);

}  // namespace tunefarm::engine
