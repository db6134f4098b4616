#pragma once

#include <string>

#include "cli/model.h"
#include "protocol/socket.h"

namespace tunefarm::cli {

/// The sum of a job's timed tasks, each as often as the model uses it.
struct Totals {
  Totals(const Model& model, const wire::JobStatus& status);

  Milliseconds default_time{0};
  Milliseconds best_time{0};
  std::int64_t untimed = 0;

  /// "41.2 ms -> 39.8 ms (1.04x)".
  std::string text() const;
};

/// Shows a job's progress on standard error: as one line that redraws itself on a terminal, and as
/// a plain line every few seconds anywhere else.
class Progress {
 public:
  /// `budget` and `trials` are the job's limits, or 0. The budget's time runs from `started`.
  Progress(const Model& model, Clock::time_point started, Seconds budget, std::int64_t trials);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void show(const wire::JobStatus& status);

 private:
  std::string describe(const wire::JobStatus& status) const;
  std::string bar(const wire::JobStatus& status) const;

  const Model& model_;
  Clock::time_point started_;
  Seconds budget_;
  std::int64_t trials_;
  bool on_terminal_;
  Clock::time_point last_line_;
};

}  // namespace tunefarm::cli
