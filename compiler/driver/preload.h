#pragma once

#include <string>
#include <vector>

#include "compiler/driver/program.h"

/// Does a library's loading while it is compiled, so that the file can hold the result.
namespace tunefarm {

/// What does that for a CPU's `target`: itself if this machine runs it, and else this machine.
Target preloading_target(const Target& target);

/// An object file for `host` with only the kernel's `prepare`. Throws InputError if that calls an
/// intrinsic which `host` lacks.
std::string compile_packing(Kernel kernel, const Target& host, const std::string& symbol);

/// The constants that the program's loading makes. `objects` define `symbols`, which are its
/// kernels, for this machine. Those that loading does not call may be empty.
std::string preload(const LinkedProgram& linked, std::vector<std::string> objects,
                    const std::vector<std::string>& symbols);

}  // namespace tunefarm
