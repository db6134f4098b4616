#include "engine/winners/plans.h"

#include <set>

#include "compiler/ir/text.h"

namespace tunefarm::engine {
namespace {

/// The places of those for the plan's target and device, by key.
std::map<std::string, std::size_t> winners_beside(const Plan& plan,
                                                  const std::vector<wire::Winner>& winners) {
  const std::string target = plan.target.text();
  std::map<std::string, std::size_t> places;
  for (std::size_t i = 0; i < winners.size(); ++i) {
    if (winners[i].target() == target && winners[i].device() == plan.device) {
      places.emplace(winners[i].key(), i);
    }
  }
  return places;
}

wire::Winner as_winner(const FoundPlan& plan, const ExtractedTask& task) {
  const PlannedSchedule& planned = plan.schedules.at(task.key);
  wire::Winner winner;
  winner.set_key(task.key);
  winner.set_target(plan.target.text());
  winner.set_device(plan.device);
  winner.set_generator(plan.generator);
  winner.set_schedule(planned.schedule);
  winner.set_decisions(planned.decisions);
  winner.set_default_ms(planned.default_time.count());
  winner.set_best_ms(planned.best_time.count());
  winner.set_imported(plan.origin == FoundPlan::Origin::import);
  winner.set_task(plan.origin == FoundPlan::Origin::file ? to_text(task.task) : "");
  return winner;
}

}  // namespace

std::vector<FoundPlan> plans_at(Client& farm, const std::string& model, const std::string& source) {
  std::vector<FoundPlan> plans;
  for (const wire::StoredPlan& stored : farm.plans(model, source)) {
    plans.push_back({about("a stored plan", [&] { return parse_plan(stored.text()); }),
                     stored.imported() ? FoundPlan::Origin::import : FoundPlan::Origin::job,
                     stored.place()});
  }
  return plans;
}

const FoundPlan* leading_plan(const std::vector<FoundPlan>& plans, const Target& target,
                              const std::string& device) {
  const auto rank = [&](const Plan& plan) { return std::pair(plan.device != device, plan.device); };
  const FoundPlan* leader = nullptr;
  for (const FoundPlan& plan : plans) {
    if (plan.target.text() == target.text() && (leader == nullptr || rank(plan) < rank(*leader))) {
      leader = &plan;
    }
  }
  return leader;
}

std::vector<std::string> keys_of(const std::vector<FoundPlan>& plans, const Phase& own) {
  std::set<std::string> keys;
  std::ranges::move(own.keys(), std::inserter(keys, keys.end()));
  for (const Plan& plan : plans) {
    std::ranges::move(plan.partition.on_run.keys(), std::inserter(keys, keys.end()));
  }
  return {keys.begin(), keys.end()};
}

PlannedSchedule as_planned(const wire::Winner& winner) {
  return {winner.schedule(), winner.decisions(), Milliseconds(winner.default_ms()),
          Milliseconds(winner.best_ms())};
}

void apply_plan(const FoundPlan& plan, std::vector<wire::Winner>& winners) {
  const std::map<std::string, std::size_t> places = winners_beside(plan, winners);
  for (const ExtractedTask& task : plan.partition.on_run.tasks) {
    const auto planned = plan.schedules.find(task.key);
    if (planned == plan.schedules.end()) {
      continue;
    }
    if (!places.contains(task.key)) {
      if (plan.origin == FoundPlan::Origin::file) {
        winners.push_back(as_winner(plan, task));
      }
      continue;
    }
    // What an import claims does not outweigh what this farm has timed.
    wire::Winner& shared = winners[places.at(task.key)];
    if (planned->second.overrules(shared.schedule()) &&
        (plan.origin != FoundPlan::Origin::import || shared.imported())) {
      shared = as_winner(plan, task);
    }
  }
}

void refresh_plan(Plan& plan, const std::vector<wire::Winner>& winners) {
  const std::map<std::string, std::size_t> places = winners_beside(plan, winners);
  for (const ExtractedTask& task : plan.partition.on_run.tasks) {
    if (const auto place = places.find(task.key); place != places.end()) {
      const wire::Winner& shared = winners[place->second];
      PlannedSchedule& planned = plan.schedules[task.key];
      planned = planned.overrules(shared.schedule()) ? planned : as_planned(shared);
    } else {
      plan.schedules.erase(task.key);
    }
  }
}

}  // namespace tunefarm::engine
