#pragma once

#include <optional>
#include <string>

#include "compiler/ir/target.h"
#include "support/file.h"

namespace tunefarm {

/// The one that $TUNEFARM_CLANG names, or else clang-19, which our LLVM reads the output of.
std::optional<Path> find_clang();

/// LLVM bitcode for freestanding C. It sees no file but clang's own headers, and is remembered.
/// Throws InputError with clang's complaints. Thread-safe.
std::string compile_c(const std::string& source, const InstructionSet& instructions);

}  // namespace tunefarm
