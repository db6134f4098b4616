#pragma once

#include <string>
#include <vector>

#include "compiler/schedule/loop_plan.h"

namespace tunefarm {

using Loops = std::vector<std::string>;

Loops operator+(Loops a, const Loops& b);

Loops loops_of(const std::string& stage, const std::vector<Axis>& axes);

/// The loop over one axis of the copy that `step` makes.
std::string axis_of(const CacheRead& step, std::size_t axis);

/// The two sides of some splits.
struct Halves {
  Loops outer;
  Loops inner;
};

/// Writes steps down for a sketch, and tells it the names of the loops that they make.
class StepWriter {
 public:
  void take(Step step) { steps_.push_back(std::move(step)); }

  Halves split(const std::string& loop, std::int64_t factor, Tail tail);

  /// Splits the last of `loops`, if there is one. The others count as outer.
  Halves split_last(Loops loops, std::int64_t factor, Tail tail);

  /// Joins neighbouring loops into one, if there are any.
  Loops fuse(const Loops& loops, const std::string& name);

  void reorder(const Loops& loops) { take(Reorder{loops}); }
  void bind(const Loops& loops, LoopKind kind);

  Schedule written() { return std::move(steps_); }

 private:
  Schedule steps_;
};

}  // namespace tunefarm
