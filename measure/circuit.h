#pragma once

#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "measure/bench.h"

namespace tunefarm::measure {

/// A task's benches: one, or one for each of the symbolic sizes that it is timed at.
class Circuit {
 public:
  /// `pool`, which has `threads` threads, must outlive this.
  Circuit(const Task& task, runtime::ThreadPool& pool, int threads);

  /// These are as for a Bench. The time is the geometric mean, so each size counts alike.
  std::unique_ptr<CheckedKernel> load(const std::string& artifact);
  Milliseconds time(const CheckedKernel& kernel, bool cold_weights);
  void check_timed_outputs();
  std::int64_t bytes() const;

  /// Checks `kernel` at the ends of the task's ranges and at a few sizes with tails, and then at
  /// more such sizes for as long as `patience` lasts. `reference`, an artifact, may be empty.
  /// Throws WrongOutput.
  void check_across_sizes(const CheckedKernel& kernel, const std::string& reference,
                          Seconds patience);

 private:
  Task task_;
  runtime::ThreadPool& pool_;
  int threads_;
  std::vector<Buffer> constants_;
  std::deque<Bench> benches_;
};

}  // namespace tunefarm::measure
