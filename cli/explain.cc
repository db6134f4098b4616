#include "cli/commands.h"
#include "cli/json.h"
#include "cli/output.h"
#include "cli/selection.h"
#include "cli/task_json.h"
#include "compiler/ir/text.h"
#include "compiler/schedule/lower.h"
#include "support/text.h"

namespace tunefarm::cli {
namespace {

/// Some steps leave a plan that only a later one makes whole, as a GPU's often do.
Json nest_json(const LoopPlan& plan, const Target& target, const std::string& step) {
  try {
    return {{"step", step}, {"loops", loops_text(plan, target)}, {"note", ""}};
  } catch (const InputError& error) {
    return {{"step", step}, {"loops", nullptr}, {"note", error.what()}};
  }
}

Json steps_json(const Task& task, const Schedule& schedule, const Target& target) {
  LoopPlan plan = plan_loops(task);
  Json steps = Json::array({nest_json(plan, target, "")});
  for (const Step& step : schedule) {
    plan = apply_step(std::move(plan), step);
    steps.push_back(nest_json(plan, target, to_text(step)));
  }
  return steps;
}

void print_steps(const Json& steps) {
  for (std::size_t number = 0; number < steps.size(); ++number) {
    const Json& step = steps[number];
    print_line(number == 0 ? "\n# as it is written"
                           : fmt::format("\n# {}. {}", number, step["step"].get<std::string>()));
    print_line(step["loops"].is_null() ? "there are no loops: " +
                                             split_text(step["note"].get<std::string>(), "\n").at(0)
                                       : trimmed(step["loops"].get<std::string>()));
  }
}

}  // namespace

void explain(const Options& given) {
  const Model model(given);
  const Options options = model.adapt(given);
  const Winners winners = find_winners(options, model.keys());
  const std::size_t number = model.task_starting(options.task, "--task");
  const ExtractedTask& task = model.tasks()[number];
  std::vector<Selection> selections = select_schedules(model, winners, options.device);
  try {
    take_hand_schedules(model, winners, selections);
  } catch (const InputError&) {  // The nests before the fault are what it takes to mend it.
    if (const Model::Hand* hand = model.hand_for(number); hand != nullptr && !options.json) {
      print_steps(
          steps_json(task.task, hand->schedule.steps_before_fault(task.task), winners.target));
      finish_output();
    }
    throw;
  }
  const Selection& selection = selections[number];
  const Json steps = steps_json(task.task, selection.schedule, winners.target);
  if (options.json) {
    Json result = task_json(model, task);
    result.update({{"target", winners.target.name()},
                   {"threads", winners.target.threads},
                   {"source", name_of(selection.source)},
                   {"steps", steps}});
    print_json(result);
    return;
  }
  print_line(fmt::format("# {} {}\n# the {} schedule for {}", short_key(task.key),
                         model.summary(task), name_of(selection.source), winners.target.text()));
  print_steps(steps);
}

}  // namespace tunefarm::cli
