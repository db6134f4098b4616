#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "compiler/space/tiling.h"

namespace tunefarm {

/// A function from named decisions to the steps for some of a task's stages.
struct Sketch {
  std::string subject;  ///< The stage that it stores.
  std::vector<Choice> choices;
  std::function<Schedule(const Tiling&)> steps;
  std::function<double(const Tiling&)> cycles;  ///< Good only for ranking its own decisions.
};

struct Sketches {
  Schedule prelude;  ///< Comes before the steps of all of them.
  std::vector<Sketch> parts;
};

/// Together they schedule every stage. It takes any valid task.
Sketches sketches_for(const Task& task, const Target& target);

/// For a task that works row by row: each row goes through all the stages while it is in the cache,
/// and vectors run along it, in reductions too.
///
///   parallel block:
///     for each row of the block:
///       for each stage:  for each vector of the row:  ...
std::optional<Sketches> row_sketch(const Task& task, const Target& target);

}  // namespace tunefarm
