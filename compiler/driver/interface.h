#pragma once

#include "compiler/graph/module.h"
#include "runtime/program.h"

namespace tunefarm {

/// Gives `program` the model's sizes and ports.
void describe_interface(const Module& module, runtime::Program& program);

}  // namespace tunefarm
