#pragma once

#include "compiler/foreign/kernel.h"

/// One configuration of a kernel, as a compiler gets it. All throw InputError.
namespace tunefarm::foreign {

/// A `#define` for each of its defines. Before the kernel's source, they make it that
/// configuration.
std::string definitions_for(const Kernel& kernel, const Configuration& configuration);

/// Those, and its source.
std::string source_for(const Kernel& kernel, const Configuration& configuration);

/// Its name, with the parameters in it replaced.
std::string function_for(const Kernel& kernel, const Configuration& configuration);

/// Those that a compiler may get. The rest either change nothing, or are refused.
std::vector<std::string> compiler_options(const Kernel& kernel);

}  // namespace tunefarm::foreign
