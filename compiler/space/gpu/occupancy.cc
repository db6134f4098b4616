#include "compiler/space/gpu/occupancy.h"

#include <cmath>

#include "support/basics.h"

namespace tunefarm {

double launch_cycles(const Demands& demands, const Gpu& gpu) {
  constexpr std::int64_t kReserved = 1024;  // The driver's part of each block's shared memory.
  const std::int64_t threads = round_up(demands.threads, Gpu::kWarp);
  const std::int64_t resident = std::max<std::int64_t>(
      1, std::min({gpu.resident_blocks, gpu.resident_threads / threads,
                   Gpu::kRegisters / (threads * round_up(demands.registers, 8)),
                   (gpu.shared_bytes + kReserved) / (demands.shared_bytes + kReserved)}));
  // Whichever limit is nearer counts most, but they never overlap perfectly.
  const auto either = [](double a, double b) { return std::cbrt(a * a * a + b * b * b); };
  const auto wave = [&](std::int64_t blocks) {
    return blocks == 0 ? 0 : either(real(blocks) * demands.work, demands.latency);
  };
  const std::int64_t each = ceil_div(demands.blocks, gpu.processors);
  const std::int64_t full_waves = each / resident;
  return kLaunchLatency + either(real(full_waves) * wave(resident) + wave(each % resident),
                                 demands.memory_bytes / real(gpu.memory_bytes_per_cycle));
}

}  // namespace tunefarm
