#pragma once

#include <string>

#include "cli/model.h"
#include "protocol/message.h"

namespace tunefarm::cli {

/// "41.2 ms -> 39.8 ms (1.04x)".
std::string gain_text(Milliseconds before, Milliseconds after);

/// The sum of a job's timed tasks, each as often as the model uses it.
struct Totals {
  Totals(const Model& model, const wire::JobStatus& status);

  Milliseconds default_time{0};
  Milliseconds best_time{0};
  std::int64_t untimed = 0;

  std::string text() const { return gain_text(default_time, best_time); }
};

/// Shows progress on standard error: as one line that redraws itself on a terminal, and as a plain
/// line every few seconds anywhere else. With TUNEFARM_PROGRESS=json, each is a JSON object.
class StatusLine {
 public:
  explicit StatusLine(Clock::time_point started);
  StatusLine(const StatusLine&) = delete;
  StatusLine& operator=(const StatusLine&) = delete;
  ~StatusLine();

  void show(double share_done, const std::string& text);

 private:
  Clock::time_point started_;
  bool on_terminal_;
  Clock::time_point last_line_;
};

/// "12 s, 240 trials, 41.2 ms -> 39.8 ms (1.04x)", or what the job waits for.
std::string progress_text(const Model& model, const wire::JobStatus& status, Seconds elapsed);

}  // namespace tunefarm::cli
