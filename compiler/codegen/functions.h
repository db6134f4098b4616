#pragma once

#include <string>

#include "compiler/ir/loops.h"
#include "compiler/ir/target.h"

namespace llvm {
class Module;
}

namespace tunefarm::codegen {

/// Adds a lowered kernel's functions to `module`, and their abi::Kernel under the name `symbol`.
void define_kernel(llvm::Module& module, const Kernel& kernel, const InstructionSet& instructions,
                   const std::string& symbol);

}  // namespace tunefarm::codegen
