#pragma once

#include <list>
#include <memory>
#include <optional>
#include <string>

#include "measure/circuit.h"
#include "protocol/socket.h"

namespace tunefarm::measure {

/// Checks a candidate and races it against the holder. It keeps the benches of recent tasks, since
/// making one costs several candidates' time.
class Referee {
 public:
  /// Gets the task's inputs, its reference and its holder ready.
  wire::Result set_up(const wire::Measure& order);

  /// Follows a `set_up` for the same order that succeeded.
  wire::Result judge(const wire::Measure& order);

 private:
  struct Course {
    std::string task;
    Circuit circuit;
    std::string holder_artifact = {};
    std::unique_ptr<CheckedKernel> holder = {};
  };

  Course& course_for(const wire::Measure& order);

  int threads_ = 0;
  std::optional<runtime::ThreadPool> pool_;
  std::list<Course> courses_;  ///< The most recent first.
};

}  // namespace tunefarm::measure
