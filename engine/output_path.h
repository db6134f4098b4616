#pragma once

#include <vector>

#include "support/file.h"

namespace tunefarm::engine {

/// Refuses an output that a file cannot go to, or that is one of the files that the caller reads.
/// It makes the folder.
void check_output(const Path& output, const std::vector<Path>& read, const Path& model = {});

}  // namespace tunefarm::engine
