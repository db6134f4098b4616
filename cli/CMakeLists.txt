add_executable(tunefarm
  main.cc parsing/command_line.cc parsing/shared_flags.cc
  commands/compile.cc commands/jobs.cc commands/kernels.cc commands/keys.cc commands/machine.cc
  commands/records.cc commands/replay.cc commands/run.cc commands/tasks.cc commands/tune.cc commands/up.cc
  printing/output.cc printing/results.cc printing/status_line.cc)
target_link_libraries(tunefarm PRIVATE dashboard engine kernels replay runtime)
tunefarm_embed(tunefarm completion completion/bash.bash completion/fish.fish)
