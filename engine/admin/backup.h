#pragma once

#include <optional>
#include <string>

#include "support/file.h"

/// Looks after a state folder.
namespace tunefarm::engine {

/// Copies its database to `file`, which only its owner may read.
void backup(const Path& state, const Path& programs, const Path& file);

/// Fills one that has no database from such a file.
void restore(const Path& state, const Path& programs, const Path& file);

/// Frees it of a dead host's claim. Returns that host, if there was one.
std::optional<std::string> release(const Path& state);

}  // namespace tunefarm::engine
