#pragma once

#include <optional>
#include <string>

#include "support/file.h"

/// Clusters share home folders, and no lock is sure to hold between hosts. Two servers on one data
/// folder would destroy it, so the host that runs one first leaves its name in the state folder.
namespace tunefarm::db {

/// Throws InputError if another host has claimed `state`.
void check_claim(const Path& state);

/// Claims `state` for this host, unless `check_claim` throws.
void claim(const Path& state);

/// Removes any host's claim, and returns its name.
std::optional<std::string> release_claim(const Path& state);

}  // namespace tunefarm::db
