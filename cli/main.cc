#include <csignal>

#include "cli/commands.h"
#include "cli/output.h"
#include "support/flags.h"
#include "support/process.h"
#include "support/text.h"

namespace tunefarm::cli {
namespace {

CLI::Validator whole_number(std::int64_t least, std::int64_t most) {
  const auto check = [=](const std::string& text) {
    const std::int64_t value = parse_integer(text).value_or(least - 1);
    return value >= least && value <= most
               ? ""
               : fmt::format("'{}' is not a whole number from {} to {}", text, least, most);
  };
  return {check, ""};
}

/// Declares the commands, and the flags that several of them share.
class CommandLine {
 public:
  CommandLine() {
    app_.require_subcommand(0, 1);
    app_.footer(
        "Start with:  tunefarm tune model.onnx -o model.so\n"
        "Exit status: 0 done, 1 the work failed, 2 the input or the usage is wrong.");
    add_tune();
    add_compile();
    add_run_and_bench();
    add_model(command("tasks", "List the tasks that a model is split into", tasks));
    add_farm(add_model(command("best", "Show each task's stored winner", best)));
    command("operators", "List the ONNX operators that tunefarm has", operators);
    command("gpus", "List this machine's GPUs, and the target for each", gpus);
    add_state(command("release", "Free a state folder that a dead host has claimed", release));
  }

  void execute(int argc, char** argv) {
    if (argc > 1 && argv[1][0] != '-' && !actions_.contains(argv[1])) {
      throw InputError("there is no command '{}'\n  see 'tunefarm --help'", printable(argv[1]));
    }
    if (!parse_flags(app_, argc, argv)) {
      return;
    }
    if (app_.get_subcommands().empty()) {
      throw InputError("a command is needed\n\n{}", app_.help());
    }
    actions_.at(app_.get_subcommands()[0]->get_name())(options_);
  }

 private:
  using Action = void (*)(const Options&);

  CLI::App& command(const std::string& name, const std::string& description, Action action) {
    actions_.emplace(name, action);
    CLI::App& added = *app_.add_subcommand(name, description);
    added.footer("");
    added.add_flag("--json", options_.json, "Print one JSON object on standard output");
    return added;
  }

  template <typename Value>
  static CLI::Option& option(CLI::App& to, const std::string& name, Value& value,
                             const std::string& kind, const std::string& help) {
    // An empty value is most likely an unset variable, and must not pass for the default.
    const auto not_empty = [](const std::string& text) -> std::string {
      return text.empty() ? "it is empty" : "";
    };
    return *to.add_option(name, value, help)
                ->type_name(kind)
                ->allow_extra_args(false)
                ->check(not_empty);
  }

  CLI::App& add_model(CLI::App& to) {
    option(to, "MODEL", options_.model, "", "An ONNX file").required();
    option(to, "--dim", options_.dimensions, "NAME=N",
           "Fix a symbolic dimension, or keep it open over a range, as in seq=1..512");
    option(to, "--target", options_.target, "NAME",
           "native (default), x86-64-v2, -v3 (AVX2), -v4 (AVX-512), a CPU's name, cuda (this "
           "machine's GPU), or cuda:sm_75, _80, _86, _89 or _90");
    add_threads(to, "Threads to tune and compile for (default: the cores allowed)");
    return to;
  }

  void add_threads(CLI::App& to, const std::string& help) {
    option(to, "--threads", options_.threads, "N", help).check(whole_number(1, 1024));
  }

  CLI::Option& add_state(CLI::App& to) {
    return option(to, "--state", options_.state, "DIR",
                  "The private farm's folder (default: $XDG_STATE_HOME/tunefarm)");
  }

  CLI::App& add_farm(CLI::App& to) {
    option(to, "--farm", options_.farm, "ENDPOINT", "Use a running farm, at ipc://PATH")
        .excludes(&add_state(to));
    option(to, "--device", options_.device, "NAME", "Pick a device, where the farm has several");
    return to;
  }

  void add_tune() {
    CLI::App& to = add_farm(
        add_model(command("tune", "Search for fast schedules, and store every trial", tune)));
    option(to, "-o,--output", options_.output, "MODEL.so",
           "Also compile the tuned model to this library");
    option(to, "--budget", options_.budget, "TIME",
           "How long to tune, such as 90s or 5m (default: 60s, unless --trials is given)");
    option(to, "--trials", options_.trials, "N", "Stop after this many candidates")
        .check(whole_number(1, 1'000'000'000));
    option(to, "--seed", options_.seed, "N", "Seeds the search (default: 0)");
    to.footer("Ctrl-C keeps what was found. Running it again goes on from the stored trials.");
  }

  void add_compile() {
    CLI::App& to = add_farm(add_model(
        command("compile", "Make a shared library from the stored winners, or defaults", compile)));
    option(to, "-o,--output", options_.output, "MODEL.so", "The library to write").required();
    to.add_flag("--strict", options_.strict, "Fail if any task is not tuned");
    option(to, "--emit", options_.emit, "DIR",
           "Also write each task's text, schedule, loops, LLVM IR and assembly");
    option(to, "--hand-schedule", options_.hand_schedules, "KEY=FILE",
           "Compile the task whose key starts so with the schedule in this file");
  }

  CLI::App& add_library(CLI::App& to, const std::string& input_help) {
    option(to, "MODEL", options_.model, "",
           "A library from 'tunefarm compile' or 'tunefarm tune -o'")
        .required();
    option(to, "--input", options_.inputs, "NAME=FILE.npy", input_help).allow_extra_args();
    add_threads(to, "Threads to run on (default: those it was compiled for)");
    return to;
  }

  void add_run_and_bench() {
    CLI::App& runner = add_library(command("run", "Run a compiled model on .npy files", run),
                                   "One for each input");
    option(runner, "-o,--output", options_.output, "DIR", "Where to write 0.npy, 1.npy and so on")
        .required();
    runner.add_flag("--emulate", options_.emulate,
                    "Run a CUDA library on the emulator, which checks every access");
    CLI::App& timer = add_library(command("bench", "Time a compiled model", bench),
                                  "Inputs not given are seeded");
    option(timer, "--dim", options_.dimensions, "NAME=N",
           "A size for seeded inputs (default: the largest)");
    option(timer, "--runs", options_.runs, "N", "How many runs to time (default: a second's worth)")
        .check(whole_number(1, 100'000'000));
  }

  CLI::App app_{"Tunes ONNX models for your CPU or GPU, and compiles them to shared libraries.",
                "tunefarm"};
  Options options_;
  std::map<std::string, Action> actions_;
};

}  // namespace
}  // namespace tunefarm::cli

int main(int argc, char** argv) {
  std::signal(SIGXFSZ, SIG_IGN);  // Then a write past the limit on file sizes fails like any other.
  int status = 0;
  try {
    tunefarm::cli::CommandLine().execute(argc, argv);
    tunefarm::cli::finish_output();
  } catch (...) {
    status = tunefarm::report_current_exception();
  }
  return tunefarm::stop_signal() != 0 ? 128 + tunefarm::stop_signal() : status;
}
