#pragma once

#include <optional>
#include <string>

#include "support/file.h"

namespace tunefarm::cli {

inline constexpr const char* kUpDescription =
    "Run a lasting farm on this machine, for others to join";

/// The command. It reads its own flags, since it is a service.
void up(int argc, char** argv);

/// The Unix socket of the farm that `up` is running on `state`, if it is.
std::optional<std::string> lasting_farm(const Path& state);

}  // namespace tunefarm::cli
