// The commands about this machine and this build: operators, gpus, doctor and completion.

#include <embedded/completion.h>

#include "cli/commands/commands.h"
#include "cli/parsing/shared_flags.h"
#include "cli/printing/json.h"
#include "compiler/onnx/operators.h"
#include "engine/admin/doctor.h"
#include "engine/site/gpus.h"

namespace tunefarm::cli {
namespace {

/// The text is a Markdown table, and docs/operators.md holds it.
struct OperatorsCommand : Subcommand {
  void run() const {
    Json listed = Json::array();
    std::string table = "| operator | from opset | types | note |\n|---|---|---|---|";
    for (const auto& [name, kind] : importer::all_operators()) {
      const std::string_view types = importer::types_text(kind.takes);
      listed.push_back(
          {{"name", name}, {"since", kind.since}, {"types", types}, {"note", kind.note}});
      table += fmt::format("\n| {} | {} | {} | {} |", name, kind.since, types, kind.note);
    }
    print_result(json, {{"newest_opset", importer::kNewestOpset}, {"operators", listed}}, table);
  }
};

struct GpusCommand : Subcommand {
  void run() const {
    Json listed = Json::array();
    Table table({"gpu", "target", "driver", "name"}, 3);
    for (const runtime::cuda::Device& device : engine::local_gpus("")) {
      const bool is_too_old = device.level < all_gpus().front().level;
      const std::string target = is_too_old ? "too old" : engine::architecture_of(device).name();
      listed.push_back({{"gpu", device.ordinal},
                        {"name", device.name},
                        {"target", is_too_old ? Json() : Json(target)},
                        {"driver", device.driver},
                        {"emulated", device.is_emulated()}});
      table.add({std::to_string(device.ordinal), target, device.driver, device.name});
    }
    json ? print_json({{"gpus", listed}}) : table.print();
  }
};

struct DoctorCommand : Subcommand {
  FarmSettings where;

  void declare(Flags flags) { declare_farm(flags, where); }

  void run() const {
    Json checks = Json::array();
    std::int64_t failures = 0;
    examine(Farm(where).site(), [&](const char* name, const engine::Finding& finding) {
      const auto& [text, fix, has_failed] = finding;
      const char* status = has_failed ? "failed" : (fix.empty() ? "ok" : "warning");
      failures += has_failed ? 1 : 0;
      checks.push_back({{"name", name}, {"status", status}, {"finding", text}, {"fix", fix}});
      if (!json) {
        print_line(fmt::format("{:8} {:10} {}{}", status, name, text,
                               fix.empty() ? "" : fmt::format("\n{:20}-> {}", "", fix)));
      }
    });
    if (json) {
      print_json({{"checks", checks}});
    }
    if (failures > 0) {
      finish_output();
      throw Error("{} failed", counted(failures, "check"));
    }
  }
};

struct CompletionCommand : Subcommand {
  std::string shell;

  void declare(Flags flags) {
    flags.option("SHELL", shell, "", "bash, zsh or fish")
        ->check(CLI::IsMember({"bash", "zsh", "fish"}))
        ->required();
  }

  void run() const {
    const std::string script =
        (shell == "zsh" ? "autoload -U +X bashcompinit && bashcompinit\n" : "") +
        trimmed(shell == "fish" ? embedded::completion::fish : embedded::completion::bash);
    print_result(json, {{"script", script}}, script);
  }
};

}  // namespace

void add_machine_commands(CommandLine& line) {
  line.add<OperatorsCommand>("operators", "List the ONNX operators that tunefarm has");
  line.add<GpusCommand>("gpus", "List this machine's GPUs, and the target for each");
  line.add<DoctorCommand>("doctor", "Check this machine, and say how to fix what is wrong");
  line.add<CompletionCommand>("completion", "Print a script that completes commands and flags");
}

}  // namespace tunefarm::cli
