#pragma once

#include <string>
#include <vector>

#include "protocol/message.h"

namespace tunefarm::coordinator {

/// Decides whether schedules that won elsewhere may be used: each must give its task's right
/// result, and be no slower than the default. It stores nothing, and does no I/O, so
/// workers and a compiler on its own can both do its items.
class Check {
 public:
  explicit Check(wire::Check request);

  std::vector<wire::Item> take_work() { return std::exchange(work_, {}); }

  /// Each item gets one.
  void add_result(const wire::Result& result);

  wire::Verdicts verdicts() const;

 private:
  /// Each case takes these in turn.
  enum Step { build_default, build_candidate, compare, race, steps };

  struct Case {
    std::string reference = {};
    std::string candidate = {};
    std::string objection = {};
    bool is_slower = false;
    wire::Verdicts::Outputs outputs = {};
  };

  void issue(int number, int step);

  wire::Check request_;
  std::vector<Case> cases_;
  std::vector<wire::Item> work_;
  int undecided_;
  bool is_disturbed_ = false;
};

}  // namespace tunefarm::coordinator
