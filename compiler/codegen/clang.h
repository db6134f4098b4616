#pragma once

#include <map>
#include <optional>
#include <string>

#include "compiler/ir/target.h"
#include "support/file.h"

namespace tunefarm {

/// The one that $TUNEFARM_CLANG names, or else clang-19, which our LLVM reads the output of.
std::optional<Path> find_clang();

struct ClangInput {
  std::string source;
  std::vector<std::string> options;
  std::map<std::string, std::string> headers = {};  ///< By the names that they are included by.
  bool is_hosted = false;  ///< It may include the system's headers, beside clang's own.
};

/// The object file that clang makes of it. It sees no other file, and the last few are remembered.
/// Throws InputError with clang's complaints. Thread-safe.
std::string run_clang(const ClangInput& input);

std::vector<std::string> clang_options_for(const InstructionSet& instructions);

/// LLVM bitcode for freestanding C. The rest is the same.
std::string compile_c(const std::string& source, const InstructionSet& instructions);

}  // namespace tunefarm
