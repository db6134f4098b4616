#pragma once

#include <string>

#include "compiler/ir/intrinsic.h"

namespace llvm {
class Module;
}

namespace tunefarm::codegen {

/// The name that a function of the intrinsic's source has in a kernel's module.
std::string function_name(const Intrinsic& intrinsic, const std::string& function);

/// Compiles the intrinsic's source with clang, which can read only its own headers, and adds it to
/// `module`. Throws InputError if that fails, or if the source needs anything from outside itself.
void link_source(llvm::Module& module, const Intrinsic& intrinsic,
                 const InstructionSet& instructions);

}  // namespace tunefarm::codegen
