// The commands that show and steer a farm: jobs, watch, cancel, report, workers and devices.

#include <thread>

#include "cli/farm.h"
#include "cli/json.h"
#include "cli/progress.h"
#include "coordinator/web/page.h"
#include "support/error.h"
#include "support/text.h"

namespace tunefarm::cli {
namespace {

Milliseconds time_in(const Json& value) {
  return Milliseconds(value.is_number() ? value.get<double>() : 0);
}

std::string state_of(const Json& job) {
  const std::string state = job["state"] == "set_aside" ? "set aside" : cell(job["state"]);
  const std::string note = job["note"].get<std::string>().empty() ? "" : cell(job["note"]);
  return note.empty()
             ? state
             : (note.starts_with(state) || state == "running" ? note : state + ": " + note);
}

std::string gain_of(const Json& job) {
  return job["best_ms"].is_null() ? "-"
                                  : gain_text(time_in(job["default_ms"]), time_in(job["best_ms"]));
}

std::string progress_of(const Json& job) {
  return fmt::format("{:.0f} s, {}, {}", job["spent_seconds"].get<double>(),
                     counted(job["trials"], "trial"),
                     job["note"].get<std::string>().empty() ? gain_of(job) : cell(job["note"]));
}

double share_done(const Json& job) {
  const auto share = [&](const char* used, const char* limit) {
    return job[limit].is_null() ? 0 : job[used].get<double>() / job[limit].get<double>();
  };
  return std::max(share("spent_seconds", "budget_seconds"), share("trials", "max_trials"));
}

void print_job(const Json& job) {
  Table table({"key", "default ms", "best ms", "trials", "task"}, 1);
  for (const Json& task : job["tasks"]) {
    table.add(
        {short_key(task["key"]), time_text(time_in(task["default_ms"])),
         time_text(time_in(task["best_ms"])), cell(task["trials"]),
         cell(task["summary"]) +
             (task["note"].get<std::string>().empty() ? "" : " (" + cell(task["note"]) + ")")});
  }
  table.print();
  print_line(fmt::format("job {} tuned {} for {}: {} in {:.1f} s", cell(job["job"]),
                         cell(job["name"]), cell(job["target"]), counted(job["trials"], "trial"),
                         job["spent_seconds"].get<double>()));
  if (!job["best_ms"].is_null()) {
    print_line("sum of the timed tasks: " + gain_of(job));
  }
  if (job.value("model_best_ms", Json()).is_number()) {
    print_line("the whole model: " +
               gain_text(time_in(job["model_default_ms"]), time_in(job["model_best_ms"])));
  }
}

/// Prints the list called `name` in that view, with a column for each of `fields`.
void print_list(const Options& options, wire::View::Subject subject, const char* name,
                const std::vector<std::string>& fields) {
  const Json view = Json::parse(Farm(options, Farm::Use::lasting).client().view(subject));
  Table table(fields, fields.size());
  for (const Json& item : view.at(name)) {
    std::vector<std::string> row;
    std::ranges::transform(fields, std::back_inserter(row),
                           [&](const std::string& field) { return cell(item.at(field)); });
    table.add(std::move(row));
  }
  if (options.json || view.at(name).empty()) {
    print_result(options, view, fmt::format("the farm has no {}", name));
  } else {
    table.print();
  }
}

/// Throws InputError where there is no database, and so starts none.
Farm farm_with_jobs(const Options& options) {
  require_database(options);
  return {options, Farm::Use::lookups};
}

}  // namespace

void jobs(const Options& options) {
  const Json view = may_have_winners(options)
                        ? Json::parse(farm_with_jobs(options).client().view(wire::View::JOBS))
                        : Json{{"jobs", Json::array()}};
  if (options.json || view["jobs"].empty()) {
    print_result(options, view, "there are no jobs");
    return;
  }
  Table table({"job", "model", "owner", "priority", "target", "trials", "tasks' time", "state"}, 8);
  for (const Json& job : view["jobs"]) {
    table.add({cell(job["job"]), cell(job["name"]), cell(job["owner"]), cell(job["priority"]),
               cell(job["target"]), cell(job["trials"]), gain_of(job), state_of(job)});
  }
  table.print();
}

void watch(const Options& options) {
  Farm farm = farm_with_jobs(options);
  const auto look = [&] { return Json::parse(farm.client().view(wire::View::JOB, options.job)); };
  Json job = look();
  for (StatusLine line(Clock::now()); job["state"] == "running"; job = look()) {
    line.show(share_done(job), progress_of(job));
    std::this_thread::sleep_for(Seconds(0.3));
  }
  options.json ? print_json(job) : print_job(job);
  if (job["state"] != "done") {
    finish_output();
    throw Error("job {} did not finish: {}", options.job, state_of(job));
  }
}

void cancel(const Options& options) {
  Farm farm(options, Farm::Use::lasting);
  const auto look = [&] { return Json::parse(farm.client().view(wire::View::JOB, options.job)); };
  const Json before = look();
  const bool may_go_on = before["state"] == "running" || before["state"] == "set_aside";
  if (before["state"] == "set_aside" ||
      (may_go_on && !farm.client().cancel_job(std::stoll(before["id"].get<std::string>())))) {
    wire::Envelope request;
    request.mutable_discard()->set_job(options.job);
    if (farm.client().call(request).done().count() == 0 && look()["state"] == before["state"]) {
      throw Error("job {} is somebody else's, or a command with a farm of its own is running it",
                  options.job);
    }
  }
  const Json job = look();
  print_result(options, job,
               may_go_on && job["state"] == "cancelled"
                   ? fmt::format("cancelled job {}; its trials and winners are kept", options.job)
                   : fmt::format("job {} had already ended: {}", options.job, state_of(job)));
}

void report(const Options& options) {
  check_output_path(options);
  const std::string job = farm_with_jobs(options).client().view(wire::View::JOB, options.job);
  write_file(options.output, coordinator::report_page(job));
  print_result(options, {{"job", options.job}, {"output", options.output.string()}},
               "wrote " + options.output.string());
}

void workers(const Options& options) {
  print_list(options, wire::View::WORKERS, "workers",
             {"name", "role", "state", "job", "items", "key", "release", "device"});
}

void devices(const Options& options) {
  print_list(options, wire::View::DEVICES, "devices", {"target", "cores", "workers", "name"});
}

}  // namespace tunefarm::cli
