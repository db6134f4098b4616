#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "compiler/graph/rewrites.h"
#include "compiler/graph/views.h"

namespace tunefarm {

struct ExtractedTask {
  Task task;  ///< In canonical form: nothing in it tells which model it came from.
  std::string key;
  std::int64_t uses = 0;

  /// How often its time counts in a typical run. That is `uses`, except for a band: there it is
  /// scaled so that a gain of a tenth is worth the same in each of a task's bands.
  double weight = 0;
};

/// One use of a task, in terms of the program's tensors.
struct TaskCall {
  std::vector<std::size_t> bands;  ///< Numbers of tasks that differ only in their ranges.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<std::string> stages = {};  ///< That it stands for, unless its function is one task.
};

/// Distinct tasks, and the calls of them in order.
struct Phase {
  /// Adds a call of some of `tasks`, and counts it in their uses and weights.
  void add(TaskCall call);

  std::vector<std::string> keys() const;

  std::vector<ExtractedTask> tasks;
  std::vector<TaskCall> calls;
};

/// A function as calls of tasks. They name the stages that it has once it has been through
/// `rewrites`.
struct Partition {
  Phase on_load = {};  ///< Folds constants. It runs once, so nothing tunes it.
  Phase on_run = {};
  Aliases aliases = {};
  std::vector<std::string> rewrites = {};
  Layouts layouts = {};  ///< For the rewrite kLayOut.
};

/// Whether both come to the same calls of the same tasks, in the same way.
bool operator==(const Partition& one, const Partition& other);

/// The bytes of constants that one run reads.
std::int64_t weight_bytes(const Phase& phase);

}  // namespace tunefarm
