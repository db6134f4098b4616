#include <csignal>

#include "cli/commands/commands.h"
#include "cli/printing/output.h"
#include "support/error.h"
#include "support/process.h"

int main(int argc, char** argv) {
  using namespace tunefarm;
  std::signal(SIGXFSZ, SIG_IGN);  // Then a write past the limit on file sizes fails like any other.
  int status = 0;
  try {
    if (argc > 1 && std::string_view(argv[1]) == "up") {
      cli::up(argc - 1, argv + 1);
      return 0;  // A signal is how a service is meant to end.
    }
    cli::CommandLine line;
    for (const auto add :
         {cli::add_tune, cli::add_compile, cli::add_run_commands, cli::add_task_commands,
          cli::add_machine_commands, cli::add_up, cli::add_job_commands, cli::add_key_commands,
          cli::add_record_commands, cli::add_replay}) {
      add(line);
    }
    line.execute(argc, argv);
    cli::finish_output();
  } catch (...) {
    status = report_current_exception();
  }
  return stop_signal() != 0 ? 128 + stop_signal() : status;
}
