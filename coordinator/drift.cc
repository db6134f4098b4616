#include "coordinator/drift.h"

#include <cmath>

namespace tunefarm::coordinator {

void DriftWatch::observe(const std::string& device, const wire::Measure& order,
                         const wire::Result& result, Streak& streak, Clock::time_point now) {
  constexpr std::size_t kMostKernels = 20'000;
  constexpr std::size_t kWindow = 5;
  const auto& samples = result.holder_samples_ms();
  if (result.outcome() != wire::OK || samples.empty() ||
      !std::ranges::all_of(samples, [](double ms) { return std::isfinite(ms) && ms > 0; })) {
    return;
  }
  if (kernels_.size() >= kMostKernels) {
    kernels_.clear();
  }
  const std::hash<std::string> hash;
  Kernel& kernel = kernels_[hash(order.holder()) ^
                            hash(device + order.target() + (result.cold_weights() ? "cold" : ""))];
  const double time = median(std::vector(samples.begin(), samples.end()));
  if (kernel.usual_ms > 0) {
    streak = time > kSlow * kernel.usual_ms
                 ? Streak{streak.races + 1, streak.races == 0 ? now : streak.began}
                 : Streak{};
  }
  kernel.recent_ms.push_back(time);
  if (kernel.recent_ms.size() == kWindow) {
    const double lately = median(std::exchange(kernel.recent_ms, {}));
    kernel.usual_ms = kernel.usual_ms > 0 ? std::min(kernel.usual_ms, lately) : lately;
  }
}

}  // namespace tunefarm::coordinator
