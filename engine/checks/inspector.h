#pragma once

#include <map>
#include <mutex>
#include <thread>

#include "compiler/driver/library.h"
#include "engine/checks/children.h"
#include "engine/checks/notebook.h"

namespace tunefarm::engine {

/// Checks kernels on this machine as they go into a library, at a few points each. Thread-safe.
class Inspector {
 public:
  struct Finding {
    enum class Kind { right, wrong, unknown };

    Kind kind = Kind::right;
    std::string reason = {};
  };

  Inspector(const Target& target, Path programs, std::stop_token stop)
      : target_(target), programs_(std::move(programs)), stop_(std::move(stop)) {}

  Finding inspect(const Draft& draft);

 private:
  /// Throws Error if this machine cannot.
  wire::Result run(const Draft& draft);

  Target target_;
  Path programs_;
  std::stop_token stop_;
  Notebook notebook_;
  std::mutex mutex_;
  std::map<std::thread::id, Child> children_;  ///< A child ends with the thread that started it.
  std::mutex one_big_task_;
};

}  // namespace tunefarm::engine
