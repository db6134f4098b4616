// The commands that read a model and its stored winners: compile, best and tasks.

#include "cli/declarations.h"
#include "cli/library.h"
#include "cli/nearest.h"
#include "cli/precision.h"
#include "cli/submission.h"
#include "cli/task_json.h"
#include "compiler/ir/sizes.h"
#include "compiler/ir/text.h"
#include "support/hash.h"
#include "support/text.h"

namespace tunefarm::cli {
namespace {

wire::Winner times_of(const Selection& selection) {
  wire::Winner only_default;
  only_default.set_default_ms(selection.default_time.count());
  only_default.set_best_ms(selection.default_time.count());
  return selection.winner.value_or(only_default);
}

Json selections_json(const Model& model, const std::vector<Selection>& selections,
                     const Target& target) {
  Json tasks = Json::array();
  for (const Selection& selection : selections) {
    const wire::Winner winner = times_of(selection);
    Json task = task_json(model, model.tasks()[tasks.size()]);
    task.update({{"source", name_of(selection.source)},
                 {"note", selection.note},
                 {"checked", selection.checked},
                 {"check_note", selection.check_note},
                 {"device", selection.winner ? Json(winner.device()) : Json()},
                 {"default_ms", json_time(winner.default_ms())},
                 {"best_ms", json_time(winner.best_ms())},
                 {"decisions", winner.decisions()},
                 {"schedule", to_text(selection.schedule)}});
    tasks.push_back(std::move(task));
  }
  return {{"target", target.name()},
          {"threads", target.threads},
          {"extraction", model.graph.entry().is_one_task ? 0 : 4},
          {"tasks", tasks}};
}

void require_tuned(const Model& model, const std::vector<Selection>& selections,
                   const Target& target) {
  std::string untuned;
  for (std::size_t i = 0; i < selections.size(); ++i) {
    const ExtractedTask& task = model.tasks()[i];
    if (!selections[i].winner) {
      untuned += fmt::format("\n  {} {}: {}", short_key(task.key), model.summary(task),
                             selections[i].note);
    }
  }
  if (!untuned.empty()) {
    throw Error("--strict: these tasks are not tuned for {}:{}", target.text(), untuned);
  }
}

/// The number and the note of a running job that has this one's name, which may be this one.
std::pair<std::int64_t, std::string> join_or_queue(Client& client, const wire::Submit& job) {
  const Json view = Json::parse(client.view(wire::View::JOBS));
  for (const Json& other : view["jobs"]) {
    if (other["state"] == "running" && other["name"] == job.name()) {
      return {other["job"], other["note"]};
    }
  }
  const wire::JobStatus status = client.detach_job(job);
  if (status.state() != wire::JobStatus::RUNNING) {
    throw Error("job {} had the same tasks within this hour, and has ended", status.number());
  }
  return {status.number(), status.note()};
}

/// Submits a detached job for the tasks that are not tuned. Returns its number, or 0.
std::int64_t queue_missing(const Options& options, const Model& model,
                           const std::vector<Selection>& selections, const Target& target) {
  wire::Submit job = job_for(options, model, target);
  for (std::size_t i = 0; i < selections.size(); ++i) {
    if (selections[i].source == Source::fallback) {
      job.add_only(model.tasks()[i].key);
    }
  }
  if (job.only().empty()) {
    return 0;
  }
  // A build that runs again joins the job that is waiting or running, and queues no other that
  // hour.
  const std::string tasks = content_hash(job.target() + job.device() + join(job.only(), ""));
  job.set_name(fmt::format("{} (missing {})", job.name(), short_key(tasks)));
  const auto hour = std::chrono::floor<std::chrono::hours>(std::chrono::system_clock::now());
  const std::string identity =
      fmt::format("{} {} {}", options.key.empty() ? "" : content_hash(read_if_present(options.key)),
                  hour.time_since_epoch().count(), job.SerializeAsString());
  job.set_job(std::stoll(content_hash(identity).substr(0, 15), nullptr, 16));
  Farm farm(options, Farm::Use::lasting);
  try {
    const auto [number, note] = join_or_queue(farm.client(), job);
    print_note(fmt::format("job {} has {} to tune{}", number, counted(job.only_size(), "task"),
                           note.empty() ? "" : "; " + note));
    return number;
  } catch (const InputError&) {
    throw;
  } catch (const Error& error) {  // A full queue must not break a build.
    print_note(fmt::format("nothing is queued: {}", error.what()));
    return 0;
  }
}

}  // namespace

void compile(const Options& given) {
  const Model model(given);
  const Options options = model.adapt(given);
  check_output_path(options);
  const Winners winners = find_winners(options, model.keys());
  std::vector<Selection> selections = select_schedules(model, winners, options.device);
  take_hand_schedules(model, winners, selections);
  const std::int64_t queued =
      options.queue_missing ? queue_missing(options, model, selections, winners.target) : 0;
  if (options.strict) {
    require_tuned(model, selections, winners.target);
  }
  if (!options.no_nearest) {
    take_nearest(options, model, winners, selections);
  }
  test_untried_intrinsics(model, winners, selections);
  write_library(options, model, winners, selections);
  const Json drift = report_drift(options, model, winners.target);
  if (options.json) {
    Json result = selections_json(model, selections, winners.target);
    result["drift"] = drift;
    result["output"] = options.output.string();
    result["queued"] = queued == 0 ? Json() : Json(queued);
    print_json(result);
    return;
  }
  Table table({"key", "task", "checked", "source"}, 4);
  for (std::size_t i = 0; i < selections.size(); ++i) {
    const std::string& note = selections[i].note;
    table.add({short_key(model.tasks()[i].key), model.summary(model.tasks()[i]),
               selections[i].checked ? "yes" : "no",
               name_of(selections[i].source) + (note.empty() ? "" : ": " + note)});
  }
  table.print();
  print_line(library_summary(options, selections, winners.target));
}

void best(const Options& given) {
  const Model model(given);
  const Options options = model.adapt(given);
  const Winners winners = find_winners(options, model.keys());
  const std::vector<Selection> selections = select_schedules(model, winners, options.device);
  if (options.json) {
    print_json(selections_json(model, selections, winners.target));
    return;
  }
  Table table({"key", "task", "default ms", "best ms", "winner for " + winners.target.text()}, 2);
  for (std::size_t i = 0; i < selections.size(); ++i) {
    const wire::Winner winner = times_of(selections[i]);
    const std::string& note = selections[i].note;
    table.add({short_key(model.tasks()[i].key), model.summary(model.tasks()[i]),
               time_text(Milliseconds(winner.default_ms())),
               time_text(Milliseconds(winner.best_ms())),
               (selections[i].winner ? winner.decisions() : "none") +
                   (note.empty() ? "" : " (" + note + ")")});
  }
  table.print();
}

void tasks(const Options& options) {
  local_target(options);  // Tasks are the same for every target, but a wrong flag is still wrong.
  const Model model(options);
  Json listed = Json::array();
  Table table({"key", "uses", "MFLOP", "task"}, 1);
  for (const ExtractedTask& task : model.tasks()) {
    listed.push_back(task_json(model, task));
    listed.back()["text"] = to_text(task.task);
    table.add({short_key(task.key), std::to_string(task.uses),
               fmt::format("{:.2f}", typical_flops(task.task) / 1e6), model.summary(task)});
  }
  if (options.json) {
    print_json({{"extraction", model.graph.entry().is_one_task ? 0 : 4}, {"tasks", listed}});
  } else {
    table.print();
  }
}

}  // namespace tunefarm::cli
