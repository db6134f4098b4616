#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "compiler/schedule/loop_tree.h"

namespace tunefarm {

/// Which of a block's threads takes which steps of a stage's thread loops. That is the same all
/// through the stage's nest, so a thread may keep its results in registers.
class ThreadLayout {
 public:
  ThreadLayout() = default;

  /// `tree` has no loop open. Throws ScheduleError if a block cannot have that many threads.
  ThreadLayout(const std::string& stage, const LoopTree& tree);

  /// The thread's number.
  const std::string& variable() const { return variable_; }
  std::int64_t count() const { return count_; }

  /// The step that the thread takes. It may be past the loop's extent.
  Expr step_of(const std::string& loop) const;

  Block around(Block body) const;

  /// Whether neighbouring threads form teams that share one reduction.
  bool reduce() const { return team_ > 0; }

  /// Sets every thread's accumulators to what leaves `reducer` unchanged, idle threads' too.
  Block clear(const Tensor& accumulators, Op reducer) const;

  /// Leaves the team's result in each accumulator of its first thread. If they are `vectors` of
  /// partial results, it is in their first lane.
  Block combine(const Tensor& accumulators, Op reducer, bool vectors) const;

 private:
  struct Digit {
    std::string loop;
    std::int64_t steps;
  };

  Block in_whole_warps(Block body) const;
  Block join_warps(const Expr& own, Op reducer) const;

  std::string variable_;
  std::vector<Digit> digits_;  ///< Of the thread's number, the most significant first.
  std::int64_t count_ = 1;
  std::int64_t team_ = 0;  ///< A power of two.
};

}  // namespace tunefarm
