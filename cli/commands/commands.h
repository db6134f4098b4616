#pragma once

#include "cli/parsing/command_line.h"

/// The commands of the `tunefarm` program. Each calls the engine and prints its result, or throws.
namespace tunefarm::cli {

void add_tune(CommandLine& line);
void add_compile(CommandLine& line);
void add_run_commands(CommandLine& line);
void add_task_commands(CommandLine& line);
void add_machine_commands(CommandLine& line);
void add_job_commands(CommandLine& line);
void add_key_commands(CommandLine& line);
void add_record_commands(CommandLine& line);
void add_replay(CommandLine& line);

/// It is a service, and so reads its own flags. `add_up` only lists it.
void add_up(CommandLine& line);
void up(int argc, char** argv);

}  // namespace tunefarm::cli
