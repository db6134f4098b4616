#pragma once

#include <string>
#include <vector>

#include "compiler/driver/places.h"
#include "compiler/graph/extract.h"
#include "compiler/graph/module.h"
#include "compiler/ir/loops.h"
#include "compiler/ir/target.h"
#include "runtime/program.h"

namespace tunefarm {

struct LinkedProgram {
  runtime::Program program;
  /// The module's. Until a WeightStore takes them, a weight's location is its index here.
  std::vector<std::string_view> weights;
};

/// Orders a model's calls and gives every tensor its place. `kernels` holds those of the run-time
/// tasks, and then those of the load-time tasks.
LinkedProgram lay_out_program(const Module& module, const Partition& partition,
                              const std::vector<Kernel>& kernels, const Target& target);

}  // namespace tunefarm
