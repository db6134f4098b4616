#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "compiler/ir/task.h"

namespace tunefarm {

/// Goes up whenever a rule changes which tasks a model gives. Jobs record it.
inline constexpr std::int64_t kExtractionVersion = 1;

struct ExtractedTask {
  Task task;  ///< In canonical form: nothing in it tells which model it came from.
  std::string key;
  std::int64_t uses = 0;
};

/// One use of a task, in terms of the program's tensors.
struct TaskCall {
  std::size_t task = 0;
  std::vector<std::string> inputs;
  std::string output;
};

/// Distinct tasks, and the calls of them in order.
struct Phase {
  std::vector<ExtractedTask> tasks;
  std::vector<TaskCall> calls;
};

struct Extraction {
  Phase on_load;  ///< Folds constants. It runs once, so nothing tunes it.
  Phase on_run;
};

/// Splits a model's valid program into tasks. Tuning and compiling both call this, and so agree.
Extraction extract_tasks(Task program);

/// The bytes of constants that one run reads.
std::int64_t weight_bytes(const Phase& phase);

/// A line for people, such as "conv 3x3x64 + bias + relu -> 1x56x56x64".
std::string summary_of(const Task& task);

}  // namespace tunefarm
