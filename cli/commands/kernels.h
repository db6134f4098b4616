#pragma once

#include <tunefarm/farm.h>

#include "cli/parsing/command_line.h"

/// What `tune` and `best` do with a T1 file.
namespace tunefarm::cli {

inline bool is_t1(const Path& path) {
  return path.extension() == ".json" || path.extension() == ".JSON";
}

struct KernelFiles {
  Path header;
  Path t4;
  Path cache;
};

void tune_t1(const Path& path, const Farm& farm, TuneSettings settings, const KernelFiles& files,
             bool json);
void show_best_of_t1(const Path& path, const Farm& farm, const Hardware& hardware,
                     const Path& header, bool json);

}  // namespace tunefarm::cli
