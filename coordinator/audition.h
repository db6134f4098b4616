#pragma once

#include <map>
#include <vector>

#include "coordinator/workload.h"
#include "protocol/message.h"

namespace tunefarm::coordinator {

/// The start of a job whose model has no plan yet. At each of the model's forks, both ways run in
/// turns with their default schedules, and the rules are overruled where they lose. It stores and
/// checks nothing, since the job then checks the tasks that are chosen. It does no I/O.
class Audition {
 public:
  /// It lasts at most this share of a budget, and a shorter budget has none.
  static constexpr double kShareOfBudget = 0.2;
  static constexpr Seconds kLeastBudget{5};

  Audition(Handle handle, std::string target, std::vector<Tryout> tryouts);

  std::vector<wire::Item> take_work() { return std::exchange(work_, {}); }
  void add_result(const wire::Result& result);
  bool is_complete() const { return under_way_.empty(); }

  struct Verdict {
    Sites overruled;
    Milliseconds gain{0};  ///< In a run of the model.
  };

  /// By the results so far.
  Verdict verdict() const;

 private:
  struct Entry {
    Tryout tryout;
    std::vector<std::string> artifacts = {};
    Milliseconds gain{0};  ///< Of the second way, in a run of the model.
  };

  /// What an item is for: to build a task of an entry, or else to rehearse it.
  struct Errand {
    std::size_t entry = 0;
    std::optional<std::size_t> task = {};
  };

  wire::Item& issue(Errand errand);
  void rehearse(std::size_t entry);

  std::string target_;
  std::int64_t next_id_;
  std::vector<Entry> entries_;
  std::map<std::int64_t, Errand> under_way_;
  std::vector<wire::Item> work_;
};

}  // namespace tunefarm::coordinator
