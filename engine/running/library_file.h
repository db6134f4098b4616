#pragma once

#include <tunefarm/executable.h>

#include "support/file.h"
#include "support/shared_library.h"

namespace tunefarm::engine {

/// Loads the compiled model that `file` holds now, whatever has had its name or its place before.
/// Throws Error if it is not a whole one.
SharedLibrary open_library(const Descriptor& file, const Path& name);

/// An Executable that is not loaded yet, and is never saved over the files that it was `made_from`.
Executable executable_in(Descriptor file, std::vector<Path> made_from);

}  // namespace tunefarm::engine
