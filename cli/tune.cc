#include <charconv>
#include <map>

#include "cli/gpus.h"
#include "cli/progress.h"
#include "cli/selection.h"
#include "cli/task_json.h"
#include "compiler/ir/sizes.h"
#include "compiler/ir/text.h"
#include "support/text.h"

namespace tunefarm::cli {
namespace {

/// For the last commit, and for stopping the farm.
constexpr Seconds kTimeToStop(0.25);

/// 0 for no limit.
Seconds budget_of(const Options& options) {
  if (options.budget.empty()) {
    return Seconds(options.trials > 0 ? 0 : 60);
  }
  const std::map<std::string, double> units{{"", 1},   {"ms", 1e-3}, {"s", 1},
                                            {"m", 60}, {"min", 60},  {"h", 3600}};
  double amount = 0;
  const char* end = options.budget.data() + options.budget.size();
  const auto unit = units.find({std::from_chars(options.budget.data(), end, amount).ptr, end});
  if (unit == units.end() || !(amount > 0) || amount > 1e9) {
    throw InputError("--budget: '{}' is not a positive time such as 30s, 5m or 1h",
                     printable(options.budget));
  }
  return Seconds(amount * unit->second);
}

struct Outcome {
  wire::JobStatus status;
  Winners winners;
};

Outcome run_job(const Options& options, const Model& model, Clock::time_point started,
                Seconds budget) {
  Farm farm(options, Farm::Use::tuning);
  const Target target = farm.target();
  print_note(fmt::format("tuning {} of {} for {}", counted(std::ssize(model.tasks()), "task"),
                         options.model.string(), target.text()));
  farm.client().devices();  // Waits for the farm to start, which comes out of the budget.

  wire::Submit job;
  job.set_name(printable(options.model.filename().string()));
  job.set_program(to_text(model.graph.program));
  job.set_extraction(kExtractionVersion);
  job.set_target(target.text());
  job.set_device(printable(options.device));
  job.set_max_trials(options.trials);
  job.set_seed(options.seed);
  if (budget.count() > 0) {  // However slow the start was, the job gets some of its time.
    const Seconds left = budget - (Clock::now() - started) - kTimeToStop;
    job.set_budget_seconds(std::max(left, budget / 4).count());
  }
  Progress progress(model, started, budget, options.trials);
  const wire::JobStatus status = farm.client().run_job(job, [&](const wire::JobStatus& now) {
    progress.show(now);
    return stop_signal() == 0;
  });
  return {status, {target, farm.client().look_up(model.keys())}};
}

/// The status of each of the model's tasks. A job that was cancelled at once has none.
wire::TaskStatus task_status(const wire::JobStatus& status, std::size_t task) {
  wire::TaskStatus found = std::cmp_less(task, status.tasks_size())
                               ? status.tasks(static_cast<int>(task))
                               : wire::TaskStatus();
  if (found.best_ms() == 0 && found.note().empty()) {
    found.set_note("the budget ended before it was timed");
  }
  return found;
}

void print_table(const Model& model, const wire::JobStatus& status, Seconds elapsed) {
  const Totals totals(model, status);
  Table table({"key", "uses", "share", "default ms", "best ms", "GFLOP/s", "trials", "task"}, 1);
  for (std::size_t i = 0; i < model.tasks().size(); ++i) {
    const ExtractedTask& task = model.tasks()[i];
    const wire::TaskStatus timed = task_status(status, i);
    const Milliseconds best(timed.best_ms());
    const bool known = best.count() > 0;
    table.add({short_key(task.key), std::to_string(task.uses),
               known ? fmt::format("{:.1f}%", 100 * task.weight * (best / totals.best_time)) : "-",
               time_text(Milliseconds(timed.default_ms())), time_text(best),
               known ? fmt::format("{:.1f}", typical_flops(task.task) / best.count() / 1e6) : "-",
               std::to_string(timed.trials()),
               model.summary(task) + (timed.note().empty() ? "" : " (" + timed.note() + ")")});
  }
  table.print();
  print_line(fmt::format(
      "{} in {:.1f} s{}", counted(status.trials(), "trial"), elapsed.count(),
      status.failures() > 0 ? fmt::format(", and {} that failed", status.failures()) : ""));
  if (totals.best_time.count() > 0) {
    print_line("sum of the timed tasks: " + totals.text());
  }
  if (is_emulator(status.device())) {
    print_line(fmt::format("this ran on the {}: {}", status.device(), kEmulatedTimes));
  }
}

Json result_json(const Model& model, const Outcome& outcome, Seconds elapsed) {
  Json tasks = Json::array();
  for (const ExtractedTask& task : model.tasks()) {
    const wire::TaskStatus timed = task_status(outcome.status, tasks.size());
    tasks.push_back(task_json(model, task));
    tasks.back().update({{"default_ms", json_time(timed.default_ms())},
                         {"best_ms", json_time(timed.best_ms())},
                         {"trials", timed.trials()},
                         {"note", timed.note()}});
  }
  return {{"target", outcome.winners.target.name()},
          {"threads", outcome.winners.target.threads},
          {"device", outcome.status.device()},
          {"emulated", is_emulator(outcome.status.device())},
          {"interrupted", outcome.status.state() == wire::JobStatus::CANCELLED},
          {"seconds", elapsed.count()},
          {"trials", outcome.status.trials()},
          {"failures", outcome.status.failures()},
          {"tasks", tasks}};
}

}  // namespace

void tune(const Options& options) {
  const auto started = Clock::now();
  const Seconds budget = budget_of(options);
  const Model model(options);
  if (model.tasks().empty()) {
    throw InputError(
        "{}: all its outputs are empty, so there is nothing to tune\n  use 'tunefarm compile'",
        options.model.string());
  }
  if (!options.output.empty()) {
    check_library_path(options);
  }
  catch_stop_signals();
  const Outcome outcome = run_job(options, model, started, budget);
  const Seconds elapsed = Clock::now() - started;

  if (!options.json) {
    print_table(model, outcome.status, elapsed);
  }
  if (const std::int64_t untimed = Totals(model, outcome.status).untimed; untimed > 0) {
    print_note(fmt::format("not timed, and left on defaults: {}", counted(untimed, "task")));
  }
  if (outcome.status.failures() > 0) {
    print_note("the last candidate to fail was " + outcome.status.last_failure());
  }
  if (outcome.status.exhausted()) {
    print_note("stopped early: the search has no promising schedule left to try");
  }
  if (stop_signal() != 0) {
    print_note("interrupted; the trials so far are stored, and the same command goes on from them");
  }
  Json result = result_json(model, outcome, elapsed);
  if (!options.output.empty()) {
    const auto selections = select_schedules(model, outcome.winners, outcome.status.device());
    write_library(options, model, selections, outcome.winners.target);
    print_note(library_summary(options, selections, outcome.winners.target));
    result["output"] = options.output.string();
  }
  if (options.json) {
    print_json(result);
  }
}

}  // namespace tunefarm::cli
