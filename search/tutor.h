#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "search/explorer.h"

namespace tunefarm::search {

/// Keeps one job's Ranker up to date with the trials of its own searches, and of their kin.
class Tutor {
 public:
  /// Takes the stored trials of something else that was tuned on the same device, oldest first.
  void study(std::vector<Problem> problems, const std::vector<Trial>& trials);

  /// It learns afresh once there are enough new trials, so that all the learning costs only a few
  /// times what the last did. Nothing until it has learned. Some of `searches` may be null.
  const Ranker* ranker_for(const std::vector<std::shared_ptr<Explorer>>& searches);

 private:
  std::deque<std::vector<Problem>> kin_;
  std::vector<Ranker::Lesson> from_kin_;
  std::int64_t due_at_ = 0;  ///< A count of timed points.
  Ranker ranker_;
};

}  // namespace tunefarm::search
