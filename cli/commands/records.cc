// The commands that look after what is stored: export, import, forget, prune, backup, restore and
// release.

#include "engine/admin/records.h"

#include "cli/commands/commands.h"
#include "cli/parsing/shared_flags.h"
#include "cli/printing/json.h"
#include "engine/admin/backup.h"
#include "engine/output_path.h"

namespace tunefarm::cli {
namespace {

struct ScopedCommand : Subcommand {
  FarmSettings where;
  engine::Scope scope;

  void declare_scope(Flags flags) {
    declare_model(flags, scope.model, scope.settings)->required(false);
    declare_hardware(flags, scope.hardware);
    declare_farm(flags, where);
  }
};

struct ExportCommand : ScopedCommand {
  Path output;

  void declare(Flags flags) {
    declare_scope(flags);
    flags.output(output, "FILE", "The file to write")->required();
    flags->footer("It takes every winner and plan, but for those that MODEL or a flag rules out.");
  }

  void run() const {
    const Farm farm(where);
    std::vector<Path> read = scope.settings.intrinsics;
    read.push_back(farm.site().key());
    engine::check_output(output, read, scope.model);
    const engine::Export found = export_records(farm.site(), scope);
    const std::int64_t tasks = engine::tasks_behind(found.winners);
    write_file(output, export_text(found));
    print_result(json,
                 {{"output", output.string()},
                  {"tasks", tasks},
                  {"winners", found.winners.size()},
                  {"plans", found.plans.size()}},
                 fmt::format("wrote {}: {} of {}, and {}", output.string(),
                             counted(std::ssize(found.winners), "winner"), counted(tasks, "task"),
                             counted(std::ssize(found.plans), "plan")));
  }
};

struct ImportCommand : Subcommand {
  FarmSettings where;
  Path file;

  void declare(Flags flags) {
    declare_farm(flags, where);
    flags.option("FILE", file, "", "From 'tunefarm export'")->required();
  }

  void run() const {
    const engine::Export contents = engine::read_for_import(file);
    const engine::Counts taken = import_records(Farm(where).site(), contents);
    const std::int64_t winners = std::ssize(contents.winners);
    print_result(
        json,
        {{"winners", winners},
         {"imported", taken.winners},
         {"plans", contents.plans.size()},
         {"imported_plans", taken.plans}},
        fmt::format("imported {} of {}, and {} of {}{}", taken.winners, counted(winners, "winner"),
                    taken.plans, counted(std::ssize(contents.plans), "plan"),
                    taken.winners < winners
                        ? "; the farm had the rest, or better, and its next job races them"
                        : ""));
  }
};

struct ForgetCommand : ScopedCommand {
  void declare(Flags flags) {
    declare_scope(flags);
    flags.option("--task", scope.task, "KEY", "How the key of their task starts");
    flags->footer("It takes those of MODEL or of --task, but for any that a flag rules out.");
  }

  void run() const {
    if (scope.model.empty() && scope.task.empty()) {
      throw InputError("say whose winners to forget: give a MODEL, or --task KEY");
    }
    const auto [forgotten, plans] = forget_records(Farm(where).site(), scope);
    print_result(json, {{"forgotten", forgotten}, {"plans", plans}},
                 fmt::format("forgot {} and {}; the trials are kept", counted(forgotten, "winner"),
                             counted(plans, "plan")));
  }
};

struct PruneCommand : Subcommand {
  FarmSettings where;
  std::string age;

  void declare(Flags flags) {
    declare_farm(flags, where);
    flags.option("--older-than", age, "TIME", "Such as 90d")->required();
  }

  void run() const {
    if (age.find_first_not_of("0123456789.") == std::string::npos) {
      throw InputError("--older-than {0} needs a unit, as in {0}d", age);
    }
    const std::int64_t pruned =
        prune_trials(Farm(where).site(), engine::parse_duration("older-than", age));
    print_result(json, {{"pruned", pruned}},
                 fmt::format("deleted {}; every winner is kept", counted(pruned, "trial")));
  }
};

struct BackupCommand : Subcommand {
  Path given_state;
  Path output;

  void declare(Flags flags) {
    declare_state(flags, given_state);
    flags.output(output, "FILE", "The file to write")->required();
  }

  void run() const {
    const Path state = engine::state_folder(given_state);
    engine::backup(state, own_program().parent_path(), output);
    print_result(json, {{"output", output.string()}},
                 fmt::format("wrote {} from {}", output.string(), state.string()));
  }
};

struct RestoreCommand : Subcommand {
  Path given_state;
  Path file;

  void declare(Flags flags) {
    declare_state(flags, given_state);
    flags.option("FILE", file, "", "From 'tunefarm backup'")->required();
  }

  void run() const {
    const Path state = engine::state_folder(given_state);
    engine::restore(state, own_program().parent_path(), file);
    print_result(
        json, {{"state", state.string()}},
        fmt::format("restored into {0}\n  copy the old state folder's keys/ to {0} as it is "
                    "now: its ledger says which keys were made or revoked since the backup",
                    state.string()));
  }
};

struct ReleaseCommand : Subcommand {
  Path given_state;

  void declare(Flags flags) { declare_state(flags, given_state); }

  void run() const {
    const Path state = engine::state_folder(given_state);
    const std::optional<std::string> host = engine::release(state);
    print_result(json, {{"state", state.string()}, {"released", host ? Json(*host) : Json()}},
                 host ? fmt::format("released the claim of '{}' on {}", *host, state.string())
                      : fmt::format("no host has claimed {}", state.string()));
  }
};

}  // namespace

void add_record_commands(CommandLine& line) {
  line.add<ExportCommand>("export", "Write winners and plans to a text file");
  line.add<ImportCommand>("import", "Add the winners and plans of an export");
  line.add<ForgetCommand>("forget",
                          "Delete stored winners and a model's plans, and keep the trials");
  line.add<PruneCommand>("prune", "Delete old trials, and keep every winner");
  line.add<BackupCommand>("backup", "Copy a state folder's database to a file");
  line.add<RestoreCommand>("restore", "Fill a new state folder from a backup");
  line.add<ReleaseCommand>("release", "Free a state folder that a dead host has claimed");
}

}  // namespace tunefarm::cli
