#include "engine/explain.h"

#include "compiler/schedule/lower.h"

namespace tunefarm::engine {
namespace {

Explanation::Nest nest_of(const LoopPlan& plan, const Target& target, const std::string& step) try {
  return {step, loops_text(plan, target)};
} catch (const InputError& error) {
  return {step, std::nullopt, error.what()};
}

std::vector<Explanation::Nest> nests_of(const Task& task, const Schedule& schedule,
                                        const Target& target) {
  LoopPlan plan = plan_loops(task);
  std::vector nests{nest_of(plan, target, "")};
  for (const Step& step : schedule) {
    plan = apply_step(std::move(plan), step);
    nests.push_back(nest_of(plan, target, to_text(step)));
  }
  return nests;
}

}  // namespace

Explanation explain(Site& site, const Imported& model, const Hardware& hardware,
                    const std::string& key, const Observer& observer) {
  const Winners winners = find_winners(site, model, hardware, observer);
  const std::optional<std::size_t> number = winners.model.task_starting(key);
  if (!number) {
    throw InputError(
        "give --task KEY, where KEY starts just one of the keys that 'tunefarm best' lists");
  }
  const ExtractedTask& task = winners.model.tasks()[*number];
  Explanation explanation{winners.model.describe(task), winners.target};
  std::vector<Selection> selections = select_schedules(winners);
  try {
    take_hand_schedules(winners, selections, observer);
    explanation.source = selections[*number].source;
    explanation.nests = nests_of(task.task, selections[*number].schedule, winners.target);
  } catch (const InputError& error) {
    explanation.fault = error;
    if (const Imported::Hand* hand = winners.model.hand_for(*number)) {
      explanation.nests =
          nests_of(task.task, hand->schedule.steps_before_fault(task.task), winners.target);
    }
  }
  return explanation;
}

}  // namespace tunefarm::engine
