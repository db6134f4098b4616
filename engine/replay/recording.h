#pragma once

#include <map>

#include "search/problem.h"
#include "support/basics.h"
#include "support/file.h"

namespace tunefarm::engine {

/// A space whose points have all been timed.
struct Recording {
  struct Entry {
    std::string key;
    std::optional<Milliseconds> time;  ///< Nothing if it failed.
  };

  std::vector<search::Decision> decisions;
  std::map<search::Point, Entry> entries;
};

/// Reads one of Kernel Tuner's cache files, which may be compressed by gzip, or left open by a run
/// that was killed. Throws InputError.
Recording read_recording(const Path& path);

}  // namespace tunefarm::engine
