#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "emulator/module.h"

namespace tunefarm::emulator {

using Dimensions = std::array<std::uint32_t, 3>;

struct Launch {
  Dimensions grid{1, 1, 1};
  Dimensions block{1, 1, 1};
  std::size_t shared_bytes = 0;  ///< Besides those that the entry declares.
  std::vector<std::byte> parameters = {};
};

/// Runs the blocks one after another, and in each the warps from barrier to barrier. A race is
/// found whichever of its accesses comes first, except a write to global memory after a read.
/// Returns how many instructions the warps ran. Throws Fault, naming the thread and the line.
std::uint64_t run(const Entry& entry, const Launch& launch, GlobalMemory& memory);

}  // namespace tunefarm::emulator
