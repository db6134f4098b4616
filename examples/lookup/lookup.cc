// Prints a farm's best schedule for each task: lookup FARM KEY_FILE TARGET TASK_KEY...

#include <tunefarm/lookup.h>

#include <cstdio>

int main(int argc, char** argv) try {
  if (argc < 4) {
    std::fputs("usage: lookup FARM KEY_FILE TARGET TASK_KEY...\n", stderr);
    return 2;
  }
  tunefarm::Lookup farm(argv[1], argv[2]);
  for (const tunefarm::StoredSchedule& found : farm.best({argv + 4, argv + argc}, argv[3])) {
    std::printf("%s: %s\n", found.key.c_str(), found.source.c_str());
    if (found.source == "tuned") {
      std::printf("%g ms on %s\n%s\n", found.best_ms, found.device.c_str(), found.schedule.c_str());
    }
  }
  return 0;
} catch (const tunefarm::LookupError& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
