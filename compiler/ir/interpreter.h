#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "compiler/ir/task.h"
#include "compiler/ir/value.h"

namespace tunefarm {

/// Evaluates a task in float64, straight from its definition: the reference for all generated code.
/// It computes only what an element depends on, so sampling a big task is cheap. Not thread-safe.
class Interpreter {
 public:
  /// A speed that it reaches even on a slow and busy machine, for time limits.
  static constexpr double kFlopsPerSecond = 1e6;

  /// `sizes` and `inputs` are in the task's order. The inputs' data must outlive this object.
  Interpreter(const Task& task, const std::vector<std::int64_t>& sizes,
              const std::vector<const void*>& inputs);
  ~Interpreter();

  /// The extents of an input or a stage.
  const std::vector<std::int64_t>& shape(const std::string& tensor) const;

  /// The element at a row-major `position`. Throws InputError if the task reads out of bounds.
  Value at(const std::string& tensor, std::int64_t position);

 private:
  class Source;
  std::map<std::string, std::unique_ptr<Source>> sources_;
};

}  // namespace tunefarm
