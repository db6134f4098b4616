#include "engine/submission.h"

#include "compiler/ir/text.h"
#include "support/advice.h"
#include "support/text.h"

namespace tunefarm::engine {

Seconds budget_of(const TuneSettings& settings) {
  if (!(settings.budget >= Seconds(0)) || settings.trials < 0) {
    throw InputError("{} and {} cannot be negative", advice::option("budget"),
                     advice::option("trials"));
  }
  return settings.budget == Seconds(0) && settings.trials == 0 ? Seconds(60) : settings.budget;
}

void pass_warnings_on(const Imported& model, const Observer& observer) {
  for (const std::string& warning : model.module->warnings) {
    observer.on_note("warning: " + warning);
  }
}

wire::Submit job_with(const Target& target, const TuneSettings& settings) {
  wire::Submit job;
  job.set_name(printable(settings.name));
  job.set_target(target.text());
  job.set_device(printable(settings.hardware.device));
  job.set_budget_seconds(budget_of(settings).count());
  job.set_max_trials(settings.trials);
  job.set_seed(settings.seed);
  job.set_no_learning(settings.no_learning);
  if (settings.priority != Priority::normal) {
    job.set_priority(settings.priority == Priority::high ? wire::Submit::HIGH : wire::Submit::LOW);
  }
  return job;
}

wire::Submit job_for(const Imported& model, const Target& target, const TuneSettings& settings,
                     const Observer& observer) {
  model.check_target(target);
  wire::Submit job = job_with(target, settings);
  job.set_name(printable(settings.name.empty() ? model.subject.name : settings.name));
  std::string program = to_text(model.program());
  for (std::size_t task = 0; task < model.tasks().size(); ++task) {
    if (const Imported::Hand* hand = model.hand_for(task)) {
      hand->file->blame(
          [&] { return hand->schedule.first_legal_steps(model.tasks()[task].task, target); });
      for (const TextError& error : hand->schedule.idle_choices(model.tasks()[task].task)) {
        observer.on_note(
            fmt::format("a choice cannot be tried: {}",
                        error.in_file(hand->file->path.string(), hand->file->text).what()));
      }
      HandSchedule keyed = hand->schedule;
      keyed.task_key = model.tasks()[task].key;
      program += keyed.text();
    }
  }
  job.set_program(program);
  job.set_is_one_task(model.module->function.is_one_task);
  job.set_source(model.subject.source);
  for (const auto& [name, size] : model.subject.dims) {
    (*job.mutable_dims())[printable(name)] = printable(size);
  }
  return job;
}

}  // namespace tunefarm::engine
