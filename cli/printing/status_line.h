#pragma once

#include <string>

#include "support/basics.h"

namespace tunefarm::cli {

/// Shows progress on standard error: as one line that redraws itself on a terminal, and as a plain
/// line every few seconds anywhere else. With TUNEFARM_PROGRESS=json, each is a JSON object.
class StatusLine {
 public:
  StatusLine();
  StatusLine(const StatusLine&) = delete;
  StatusLine& operator=(const StatusLine&) = delete;
  ~StatusLine() { clear(); }

  void show(double share_done, const std::string& text);

  /// Prints a line that stays.
  void note(const std::string& text) const;

 private:
  void clear() const;

  Clock::time_point started_ = Clock::now();
  bool on_terminal_;
  Clock::time_point last_line_ = started_;
};

}  // namespace tunefarm::cli
