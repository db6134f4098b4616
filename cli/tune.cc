#include "cli/declarations.h"
#include "cli/gpus.h"
#include "cli/library.h"
#include "cli/nearest.h"
#include "cli/precision.h"
#include "cli/progress.h"
#include "cli/submission.h"
#include "cli/task_json.h"
#include "compiler/ir/match.h"
#include "compiler/ir/sizes.h"
#include "support/text.h"

namespace tunefarm::cli {
namespace {

/// For the last commit, and for stopping the farm.
constexpr Seconds kTimeToStop(0.25);

struct Outcome {
  wire::JobStatus status;
  Target target;
  std::shared_ptr<Farm> farm;
};

wire::Submit tested_job(const Options& options, const Model& model, const Target& target,
                        Farm& farm) {
  wire::Submit job = job_for(options, model, target);
  for (const auto& intrinsic : model.graph.entry().body.intrinsics) {
    const auto fits_task = [&](const ExtractedTask& task) { return fits(*intrinsic, task.task); };
    if (intrinsic->runs_on(target)) {
      test_declaration(model, intrinsic, target, farm.is_lasting() ? &farm.client() : nullptr);
    }
    if (!intrinsic->runs_on(target) ||
        (model.hands.empty() && std::ranges::none_of(model.tasks(), fits_task))) {
      print_note(fmt::format("the search cannot use {}: it fits no task on {}", intrinsic->name,
                             target.name()));
    }
  }
  return job;
}

Outcome run_job(const Options& options, const Model& model, Clock::time_point started,
                Seconds budget) {
  const auto shared = std::make_shared<Farm>(options, Farm::Use::tuning);
  Farm& farm = *shared;
  const Target target = farm.target();
  print_note(fmt::format("tuning {} of {} for {}", counted(std::ssize(model.tasks()), "task"),
                         options.model.string(), target.text()));
  farm.client().devices();  // Waits for the farm to start, which comes out of the budget.

  wire::Submit job = tested_job(options, model, target, farm);
  if (budget.count() > 0) {  // However slow the start was, the job gets some of its time.
    const Seconds left = budget - (Clock::now() - started) - kTimeToStop;
    job.set_budget_seconds(std::max(left, budget / 4).count());
  }
  StatusLine line(started);
  const wire::JobStatus status = farm.client().run_job(job, [&](const wire::JobStatus& now) {
    const Seconds elapsed = Clock::now() - started;
    const double by_time = budget.count() > 0 ? elapsed / budget : 0;
    const double by_trials =
        options.trials > 0 ? static_cast<double>(now.trials()) / static_cast<double>(options.trials)
                           : 0;
    const bool is_numbered = farm.is_lasting() && now.number() != 0;
    line.show(std::max(by_time, by_trials),
              (is_numbered ? fmt::format("job {}: ", now.number()) : "") +
                  progress_text(model, now, elapsed));
    return stop_signal() == 0;
  });
  return {status, target, shared};
}

void detach(const Options& options, const Model& model) {
  Farm farm(options, Farm::Use::lasting);
  const Target target = farm.target();
  const wire::JobStatus status = farm.client().detach_job(tested_job(options, model, target, farm));
  print_result(options,
               {{"job", status.number()},
                {"target", target.name()},
                {"threads", target.threads},
                {"note", status.note()}},
               fmt::format("job {0} tunes {1} for {2}{3}\n  follow it with 'tunefarm watch {0}'",
                           status.number(), options.model.string(), target.text(),
                           status.note().empty() ? "" : "; it is " + status.note()));
}

/// The status of each of the model's tasks. A job that was cancelled at once has none.
wire::TaskStatus task_status(const wire::JobStatus& status, std::size_t task) {
  wire::TaskStatus found = std::cmp_less(task, status.tasks_size())
                               ? status.tasks(static_cast<int>(task))
                               : wire::TaskStatus();
  found.set_unsearched(found.unsearched() || std::cmp_greater_equal(task, status.tasks_size()));
  if (found.best_ms() == 0 && found.note().empty()) {
    found.set_note("the budget ended before it was timed");
  } else if (found.unsearched() && found.note().empty()) {
    found.set_note("not tuned: only its default was timed");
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
  if (status.model_best_ms() > 0) {
    print_line("the whole model: " + gain_text(Milliseconds(status.model_default_ms()),
                                               Milliseconds(status.model_best_ms())));
  } else if (model.extraction.on_run.calls.size() > 1 && !status.model_note().empty()) {
    print_line("no latency for the whole model: " + printable(status.model_note()));
  }
  for (const wire::TaskStatus& task : status.tasks()) {
    if (task.hand_ms() > 0) {
      print_line(fmt::format(
          "the hand schedule of {} takes {} ms, {}", short_key(task.key()),
          time_text(Milliseconds(task.hand_ms())),
          task.hand_ms() == task.best_ms()
              ? "and is the winner"
              : fmt::format("{:.2f} times the winner's time", task.hand_ms() / task.best_ms())));
    }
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
                         {"model_ms", json_time(timed.model_ms())},
                         {"hand_ms", json_time(timed.hand_ms())},
                         {"trials", timed.trials()},
                         {"tuned", !timed.unsearched()},
                         {"note", timed.note()}});
  }
  return {{"job", outcome.status.number() == 0 ? Json() : Json(outcome.status.number())},
          {"target", outcome.target.name()},
          {"threads", outcome.target.threads},
          {"device", outcome.status.device()},
          {"emulated", is_emulator(outcome.status.device())},
          {"interrupted", outcome.status.state() == wire::JobStatus::CANCELLED},
          {"seconds", elapsed.count()},
          {"trials", outcome.status.trials()},
          {"failures", outcome.status.failures()},
          {"model_default_ms", json_time(outcome.status.model_default_ms())},
          {"model_best_ms", json_time(outcome.status.model_best_ms())},
          {"note", outcome.status.note()},
          {"model_note", outcome.status.model_note()},
          {"tasks", tasks}};
}

/// Compiles from all that is stored now, and adds to `result`, whose tasks are the job's.
void compile_tuned(Options options, const Model& model, const Outcome& outcome, Json& result) {
  options.device = outcome.status.device();
  const Winners winners = winners_at(outcome.farm, model.keys(), outcome.target);
  std::vector<Selection> selections = select_schedules(model, winners, options.device);
  if (!options.no_nearest && stop_signal() == 0) {
    take_nearest(options, model, winners, selections);
  }
  test_untried_intrinsics(model, winners, selections);
  write_library(options, model, winners, selections);
  print_note(library_summary(options, selections, outcome.target));
  for (std::size_t task = 0; task < selections.size(); ++task) {
    result["tasks"][task]["checked"] = selections[task].checked;
  }
  result["output"] = options.output.string();
  result["drift"] = report_drift(options, model, outcome.target);
}

}  // namespace

void tune(const Options& given) {
  const auto started = Clock::now();
  const Seconds budget = budget_of(given);
  const Model model(given);
  const Options options = model.adapt(given);
  if (model.tasks().empty()) {
    throw InputError(
        "{}: all its outputs are empty, so there is nothing to tune\n  use 'tunefarm compile'",
        options.model.string());
  }
  if (options.detach) {
    detach(options, model);
    return;
  }
  if (!options.output.empty()) {
    check_output_path(options);
  }
  catch_stop_signals();
  const Outcome outcome = run_job(options, model, started, budget);
  const Seconds elapsed = Clock::now() - started;

  if (!options.json) {
    print_table(model, outcome.status, elapsed);
  }
  if (const std::int64_t untimed = Totals(model, outcome.status).untimed; untimed > 0) {
    print_note(fmt::format("not timed: {}", counted(untimed, "task")));
  }
  if (outcome.status.state() == wire::JobStatus::DONE && !outcome.status.note().empty()) {
    print_note(printable(outcome.status.note()));
  }
  if (outcome.status.failures() > 0) {
    print_note("the last failure: " + outcome.status.last_failure());
  }
  const auto was_searched = [](const wire::TaskStatus& task) { return task.note().empty(); };
  if (outcome.status.exhausted() && std::ranges::any_of(outcome.status.tasks(), was_searched)) {
    print_note(model.hands.empty()
                   ? "stopped early: the search has no promising schedule left to try"
                   : "stopped early: the hand schedule leaves nothing more to try; "
                     "--ignore-schedule searches freely");
  }
  if (outcome.status.dried_up() && !outcome.status.exhausted()) {
    print_note("stopped early: the gains have dried up; --trials N searches regardless");
  }
  if (stop_signal() != 0) {
    print_note("interrupted; the trials so far are stored, and the same command goes on from them");
  }
  Json result = result_json(model, outcome, elapsed);
  if (!options.output.empty()) {
    compile_tuned(options, model, outcome, result);
  }
  if (options.json) {
    print_json(result);
  }
  if (outcome.status.state() != wire::JobStatus::DONE && stop_signal() == 0) {
    finish_output();
    throw Error("job {} did not finish: {}", outcome.status.number(), outcome.status.note());
  }
}

}  // namespace tunefarm::cli
