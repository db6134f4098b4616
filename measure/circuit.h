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
  /// `machine` must outlive this.
  Circuit(const Task& task, Machine& machine);

  /// These are as for a Bench. The time is the geometric mean, so each size counts alike.
  std::unique_ptr<LoadedKernel> load(const std::string& artifact);
  Milliseconds time(const LoadedKernel& kernel, bool cold_weights);
  void check_timed_outputs();
  std::int64_t bytes() const;

  /// Checks `kernel` at the ends of the task's ranges and at a few sizes with tails, and then at
  /// more such sizes for as long as `patience` lasts. `reference`, an artifact, may be empty.
  /// Throws WrongOutput.
  void check_across_sizes(const LoadedKernel& kernel, const std::string& reference,
                          Seconds patience);

 private:
  Task task_;
  Machine& machine_;
  std::vector<Buffer> constants_;
  std::deque<Bench> benches_;
};

}  // namespace tunefarm::measure
