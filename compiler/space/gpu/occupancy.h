#pragma once

#include <cstdint>

#include "compiler/ir/gpu.h"
#include "support/basics.h"

namespace tunefarm {

/// Cycles, roughly the same on all architectures.
inline constexpr double kMemoryLatency = 600;
inline constexpr double kLaunchLatency = 3000;

/// What a launch asks of a GPU.
struct Demands {
  std::int64_t blocks = 1;
  std::int64_t threads = 1;     ///< Of each block.
  std::int64_t registers = 32;  ///< Of each thread.
  std::int64_t shared_bytes = 0;

  /// A block keeps its processor busy for `work` cycles. Even with the processor to itself it takes
  /// `latency`, and other blocks can use the difference.
  double work = 0;
  double latency = 0;

  double memory_bytes = 0;  ///< That the whole launch must move.
};

/// The launch's time, from its occupancy, its waves and its memory traffic.
double launch_cycles(const Demands& demands, const Gpu& gpu);

}  // namespace tunefarm
