#pragma once

#include <cstdint>
#include <string>

/// Facts about the machine that this process runs on.
namespace tunefarm::host {

std::string name();

/// The cores that the affinity mask and the cgroup's quota allow.
int cores();

/// The processor's brand and model, such as "AMD EPYC (family 25, model 1)".
std::string processor();

std::int64_t last_level_cache_bytes();

}  // namespace tunefarm::host
