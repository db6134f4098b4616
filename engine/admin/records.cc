#include "engine/admin/records.h"

#include <ranges>
#include <set>

#include "compiler/foreign/kernel.h"
#include "compiler/ir/text.h"
#include "compiler/schedule/lower.h"
#include "engine/winners/plans.h"
#include "engine/wording.h"
#include "support/text.h"

namespace tunefarm::engine {
namespace {

bool is_for(const Hardware& wanted, const Target& target, const std::string& device) {
  const bool is_wanted_kind =
      wanted.target.empty() ||
      (wanted.target == "cuda" ? target.gpu.has_value()
                               : target_named(wanted.target, 1).name() == target.name());
  return is_wanted_kind && (wanted.threads == 0 || wanted.threads == target.threads) &&
         (wanted.device.empty() || wanted.device == device);
}

struct Records {
  std::vector<wire::Winner> winners = {};
  std::vector<FoundPlan> plans = {};
};

/// Those of the scope's model as its settings read it, and those that go with `plans`.
Records records_in(const Scope& scope, Client& farm, std::vector<FoundPlan> plans) {
  Phase own;
  try {
    if (!scope.model.empty()) {
      const Imported model = import_model({scope.model}, scope.settings);
      own = model.partition.on_run;
      std::erase_if(plans,
                    [&](const Plan& plan) { return plan.subject.model == model.subject.model; });
      std::ranges::move(plans_at(farm, model.subject.model), std::back_inserter(plans));
    }
  } catch (const InputError&) {  // It may need the sizes that only those plans have.
    if (plans.empty()) {
      throw;
    }
  }
  const std::vector<std::string> keys =
      scope.model.empty() ? std::vector<std::string>() : keys_of(plans, own);
  Records found;
  if (scope.model.empty() || !keys.empty()) {
    found.winners = farm.export_winners(keys);
  }
  std::erase_if(found.winners, [&](const wire::Winner& winner) {
    return !winner.key().starts_with(scope.task) ||
           !is_for(scope.hardware, parse_target(winner.target()), winner.device());
  });
  std::ranges::copy_if(plans, std::back_inserter(found.plans), [&](const Plan& plan) {
    return is_for(scope.hardware, plan.target, plan.device);
  });
  return found;
}

void check_steps(const Export& contents, const std::string& key, const Task& task,
                 const std::string& schedule, const Target& target) {
  about(fmt::format("{}: the winner of {} for {}", contents.path.string(), short_key(key),
                    target.text()),
        [&] { lower(plan_loops(task, parse_schedule(schedule)), target); });
}

}  // namespace

std::int64_t tasks_behind(const std::vector<wire::Winner>& winners) {
  std::set<std::string> tasks;
  std::ranges::transform(winners, std::inserter(tasks, tasks.end()), &wire::Winner::key);
  return std::ssize(tasks);
}

Export export_records(Site& site, const Scope& scope) {
  site.require_records();
  const auto farm = site.connect();
  const ModelSettings& given = scope.settings;
  const bool is_as_tuned = given.dims.empty() && given.precision.empty() && !given.no_winograd &&
                           given.intrinsics.empty() && given.require_intrinsic.empty();
  const std::string source = scope.model.empty() ? "" : fingerprint_of({scope.model});
  const bool takes_all = scope.model.empty() || (is_as_tuned && !source.empty());
  Records found =
      records_in(scope, farm->client(),
                 takes_all ? plans_at(farm->client(), "", source) : std::vector<FoundPlan>());
  Export contents{std::move(found.winners)};
  for (Plan& plan : found.plans) {
    refresh_plan(plan, contents.winners);
    if (!plan.schedules.empty()) {
      contents.plans.push_back(std::move(plan));
    }
  }
  return contents;
}

Export read_for_import(const Path& file) {
  Export contents = read_export(file);
  for (const Plan& given : contents.plans) {
    FoundPlan plan{given};
    for (PlannedSchedule& planned : plan.schedules | std::views::values) {
      planned.instead_of.clear();
    }
    apply_plan(plan, contents.winners);
  }
  return contents;
}

Counts import_records(Site& site, const Export& contents) {
  for (const wire::Winner& winner : contents.winners) {
    if (!foreign::is_kernel(winner.task())) {
      check_steps(contents, winner.key(), parse_task(winner.task()), winner.schedule(),
                  parse_target(winner.target()));
    }
  }
  for (const Plan& plan : contents.plans) {
    for (const auto& [task, key, uses, weight] : plan.partition.on_run.tasks) {
      if (const auto planned = plan.schedules.find(key); planned != plan.schedules.end()) {
        check_steps(contents, key, task, planned->second.schedule, plan.target);
      }
    }
  }
  const auto farm = site.connect();
  Counts taken;
  wire::Envelope request;
  for (const wire::Winner& winner : contents.winners) {
    *request.mutable_import_winners()->add_winners() = winner;
    if (request.ByteSizeLong() > 1 << 18 || &winner == &contents.winners.back()) {
      taken.winners += farm->client().call(std::exchange(request, {})).done().count();
    }
  }
  for (const Plan& plan : contents.plans) {
    request.mutable_import_plans()->add_plans()->set_text(to_text(plan));
    taken.plans += farm->client().call(std::exchange(request, {})).done().count();
  }
  return taken;
}

Counts forget_records(Site& site, const Scope& scope) {
  site.require_records();
  const auto farm = site.connect();
  auto [winners, plans] = records_in(scope, farm->client(), {});
  plans.resize(scope.task.empty() ? plans.size() : 0);
  if (winners.empty() && plans.empty()) {
    throw InputError("the farm has no such winner\n  'tunefarm export' writes those that it has");
  }
  if (!scope.task.empty() && tasks_behind(winners) > 1) {
    throw InputError("--task {} starts the keys of {} tasks; give more of the key",
                     printable(scope.task), tasks_behind(winners));
  }
  for (const FoundPlan& plan : plans) {
    wire::Envelope request;
    request.mutable_forget_plan()->set_place(plan.place);
    farm->client().call(request);
  }
  return {farm->client().forget(winners), std::ssize(plans)};
}

std::int64_t prune_trials(Site& site, Seconds age) {
  site.require_records();
  const auto farm = site.connect();
  wire::Envelope request;
  request.mutable_prune()->set_age_seconds(age.count());
  std::int64_t pruned = 0;
  while (const std::int64_t count = farm->client().call(request).done().count()) {
    pruned += count;
  }
  return pruned;
}

}  // namespace tunefarm::engine
