// The commands that show and steer a farm: jobs, watch, cancel, report, workers and devices.

#include <thread>

#include "cli/commands/commands.h"
#include "cli/parsing/shared_flags.h"
#include "cli/printing/results.h"
#include "cli/printing/status_line.h"
#include "coordinator/web/page.h"
#include "engine/admin/jobs.h"
#include "engine/output_path.h"
#include "engine/site/site.h"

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

Gain gain_in(const Json& job) {
  const bool is_whole = job.value("model_best_ms", Json()).is_number();
  return {time_in(job[is_whole ? "model_default_ms" : "default_ms"]),
          time_in(job[is_whole ? "model_best_ms" : "best_ms"]), is_whole};
}

std::string gain_of(const Json& job) {
  const Gain gain = gain_in(job);
  return gain.best_time.count() > 0 ? gain_text(gain.default_time, gain.best_time) : "-";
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
  print_gain(gain_in(job));
}

struct FarmCommand : Subcommand {
  FarmSettings where;

  void declare(Flags flags) { declare_farm(flags, where); }

  /// Throws InputError where there is no database, and so starts none.
  std::unique_ptr<engine::Connection> connect() const {
    const Farm farm(where);
    farm.site().require_records();
    return farm.site().connect();
  }

  /// Prints the list called `name` in that view, with a column for each of `fields`.
  void print_list(wire::View::Subject subject, const char* name,
                  const std::vector<std::string>& fields) const {
    const Json view = Json::parse(Farm(where).site().connect_lasting()->client().view(subject));
    Table table(fields, fields.size());
    for (const Json& item : view.at(name)) {
      std::vector<std::string> row;
      std::ranges::transform(fields, std::back_inserter(row),
                             [&](const std::string& field) { return cell(item.at(field)); });
      table.add(std::move(row));
    }
    if (json || view.at(name).empty()) {
      print_result(json, view, fmt::format("the farm has no {}", name));
    } else {
      table.print();
    }
  }
};

struct WorkersCommand : FarmCommand {
  void run() const {
    print_list(wire::View::WORKERS, "workers",
               {"name", "role", "state", "job", "items", "key", "release", "device"});
  }
};

struct DevicesCommand : FarmCommand {
  void run() const {
    print_list(wire::View::DEVICES, "devices", {"target", "cores", "workers", "name"});
  }
};

struct JobsCommand : FarmCommand {
  void run() const {
    const Json view = Farm(where).site().has_records()
                          ? Json::parse(connect()->client().view(wire::View::JOBS))
                          : Json{{"jobs", Json::array()}};
    if (json || view["jobs"].empty()) {
      print_result(json, view, "there are no jobs");
      return;
    }
    Table table({"job", "model", "owner", "priority", "target", "trials", "gain", "state"}, 8);
    for (const Json& job : view["jobs"]) {
      table.add({cell(job["job"]), cell(job["name"]), cell(job["owner"]), cell(job["priority"]),
                 cell(job["target"]), cell(job["trials"]), gain_of(job), state_of(job)});
    }
    table.print();
  }
};

struct OneJobCommand : FarmCommand {
  std::int64_t number = 0;

  void declare(Flags flags) {
    flags.count("JOB", number, std::int64_t{1} << 62, "Its number, as 'tunefarm jobs' lists it")
        ->required();
    declare_farm(flags, where);
  }

  Json look(engine::Connection& farm) const {
    return Json::parse(farm.client().view(wire::View::JOB, number));
  }
};

struct WatchCommand : OneJobCommand {
  void run() const {
    const auto farm = connect();
    Json job = look(*farm);
    for (StatusLine line; job["state"] == "running"; job = look(*farm)) {
      line.show(share_done(job), progress_of(job));
      std::this_thread::sleep_for(Seconds(0.3));
    }
    json ? print_json(job) : print_job(job);
    if (job["state"] != "done") {
      finish_output();
      throw Error("job {} did not finish: {}", number, state_of(job));
    }
  }
};

struct CancelCommand : OneJobCommand {
  void run() const {
    const auto farm = Farm(where).site().connect_lasting();
    const bool was_cancelled = engine::cancel_job(farm->client(), number);
    const Json job = look(*farm);
    print_result(json, job,
                 was_cancelled
                     ? fmt::format("cancelled job {}; its trials and winners are kept", number)
                     : fmt::format("job {} had already ended: {}", number, state_of(job)));
  }
};

struct ReportCommand : OneJobCommand {
  Path output;

  void declare(Flags flags) {
    OneJobCommand::declare(flags);
    flags.output(output, "FILE.html", "The page to write")->required();
  }

  void run() const {
    engine::check_output(output, {Farm(where).site().key()});
    write_file(output, coordinator::report_page(connect()->client().view(wire::View::JOB, number)));
    print_result(json, {{"job", number}, {"output", output.string()}}, "wrote " + output.string());
  }
};

}  // namespace

void add_job_commands(CommandLine& line) {
  line.add<JobsCommand>("jobs", "List a farm's running jobs, and its last hundred");
  line.add<WatchCommand>("watch", "Follow a job to its end; Ctrl-C leaves it running");
  line.add<CancelCommand>("cancel", "End a job, and keep what it found");
  line.add<ReportCommand>("report", "Write a job's dashboard as one file");
  line.add<WorkersCommand>("workers", "List a farm's workers");
  line.add<DevicesCommand>("devices", "List the devices that a farm can time on");
}

}  // namespace tunefarm::cli
