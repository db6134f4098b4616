#pragma once

#include <unordered_map>
#include <vector>

#include "protocol/message.h"

namespace tunefarm::coordinator {

/// Notices a worker that has become slow, as with a noisy neighbour or a throttled chip.
///
/// Every race also times its task's holder, a kernel that the device has run many times before. So
/// this costs no timing of its own, and works for any device and any release of the worker.
class DriftWatch {
 public:
  static constexpr double kSlow = 1.5;
  static constexpr int kRaces = 20;
  static constexpr Seconds kTime{5};

  /// One worker's unbroken run of races in which the holder was over kSlow times its usual time.
  struct Streak {
    int races = 0;
    Clock::time_point began = {};

    bool is_drift(Clock::time_point now) const { return races >= kRaces && now - began >= kTime; }
  };

  void observe(const std::string& device, const wire::Measure& order, const wire::Result& result,
               Streak& streak, Clock::time_point now);

 private:
  struct Kernel {
    double usual_ms = 0;  ///< The lowest median of five races in a row, on any of the workers.
    std::vector<double> recent_ms = {};
  };

  std::unordered_map<std::size_t, Kernel> kernels_;
};

}  // namespace tunefarm::coordinator
