#pragma once

#include <algorithm>
#include <cstdint>

#include "support/basics.h"

namespace tunefarm::coordinator {

/// Tells when a job's gains have dried up: the last gain of 1% lies further back than all the
/// trials before it, and than it takes to give each task a fair chance.
class Plateau {
 public:
  explicit Plateau(std::int64_t tasks) : patience_(std::max<std::int64_t>(384, 96 * tasks)) {}

  /// `trials` counts those that have been timed, and `time` is the sum of the tasks.
  void observe(std::int64_t trials, Milliseconds time) {
    if (mark_.count() == 0 || time < 0.99 * mark_) {
      mark_ = time;
      marked_at_ = trials;
    }
    left_ = marked_at_ + std::max(marked_at_, patience_) - trials;
  }

  bool is_reached() const { return left_ < 0; }

  /// The trials until it is reached, if they gain nothing.
  std::int64_t left() const { return left_; }

 private:
  std::int64_t patience_;
  Milliseconds mark_{0};
  std::int64_t marked_at_ = 0;
  std::int64_t left_ = patience_;
};

}  // namespace tunefarm::coordinator
