#pragma once

#include "engine/replay/recording.h"

namespace tunefarm::engine {

struct ReplaySettings {
  std::int64_t trials = 100;
  std::int64_t seed = 0;
  std::int64_t under_way = 1;  ///< How many are chosen before the first of them has its time.
  bool no_learning = false;
  std::vector<Path> learn_from = {};
};

struct Replayed {
  std::vector<Recording::Entry> tried;  ///< In order.
  std::optional<Milliseconds> best = {};
  std::optional<Milliseconds> optimum = {};  ///< Of the whole space.
};

/// Runs the farm's search on a recorded space. It learns a point's time only by spending a trial on
/// it. Throws InputError.
Replayed replay(const Path& cache, const ReplaySettings& settings);

}  // namespace tunefarm::engine
