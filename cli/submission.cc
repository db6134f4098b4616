#include "cli/submission.h"

#include "cli/output.h"
#include "compiler/ir/text.h"
#include "support/text.h"

namespace tunefarm::cli {

Seconds budget_of(const Options& options) {
  if (options.budget.empty()) {
    return Seconds(options.trials > 0 ? 0 : 60);
  }
  return parse_duration("--budget", options.budget);
}

wire::Submit job_for(const Options& options, const Model& model, const Target& target) {
  model.check_target(target);
  wire::Submit job;
  job.set_name(printable(options.name.empty() ? options.model.filename().string() : options.name));
  std::string program = to_text(model.graph.entry().body);
  for (std::size_t task = 0; task < model.tasks().size(); ++task) {
    if (const Model::Hand* hand = model.hand_for(task)) {
      hand->file->blame(
          [&] { return hand->schedule.first_legal_steps(model.tasks()[task].task, target); });
      for (const TextError& error : hand->schedule.idle_choices(model.tasks()[task].task)) {
        print_note(fmt::format("a choice cannot be tried: {}",
                               error.in_file(hand->file->path.string(), hand->file->text).what()));
      }
      HandSchedule keyed = hand->schedule;
      keyed.task_key = model.tasks()[task].key;
      program += keyed.text();
    }
  }
  job.set_program(program);
  job.set_is_one_task(model.graph.entry().is_one_task);
  job.set_target(target.text());
  job.set_device(printable(options.device));
  job.set_budget_seconds(budget_of(options).count());
  job.set_max_trials(options.trials);
  job.set_seed(options.seed);
  job.set_no_learning(options.no_learning);
  if (options.priority != "normal" && !options.priority.empty()) {
    job.set_priority(options.priority == "high" ? wire::Submit::HIGH : wire::Submit::LOW);
  }
  return job;
}

}  // namespace tunefarm::cli
