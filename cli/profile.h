#pragma once

#include <functional>

#include "cli/json.h"
#include "cli/loaded_model.h"
#include "compiler/ir/task.h"

namespace tunefarm::cli {

/// Where a model's runs spend their time, task by task.
class Profile {
 public:
  /// Adds one call of a task.
  void add(const TunefarmTaskTime& call);

  /// The slowest first. It first measures what this machine can do at best with that many threads.
  Json tasks(std::int64_t runs, int threads) const;

  static void print(const Json& tasks);

 private:
  struct Entry {
    Task task;  ///< At the sizes of the run.
    std::vector<Seconds> times = {};
  };

  std::map<std::string, Entry, std::less<>> entries_;  ///< By key.
};

}  // namespace tunefarm::cli
