#pragma once

#include "coordinator/coordinator.h"
#include "support/metrics.h"

namespace tunefarm::coordinator {

/// A coordinator's metrics and health. No label ever holds a name that somebody chose. The
/// functions that count and time may be called from any thread.
class Gauges {
 public:
  Gauges(const std::string& address, int usual_port);

  void stand_by(bool database_is_up);
  void show(const Coordinator& coordinator, bool database_is_up);

  void count_commit(const std::vector<db::Batch>& batches, Seconds took);
  void count_refusal(const wire::Refusal& refusal);
  void count_lookup(std::int64_t hits, std::int64_t misses);
  void time_search(Seconds took);
  void time_results(const wire::Report& report);

 private:
  /// All 0 for a standby.
  struct Load {
    ByRole queued = {};
    ByRole workers = {};
    ByRole busy = {};
    std::int64_t drained = 0;
    std::int64_t unacknowledged = 0;
    std::int64_t running = 0;
    std::int64_t waiting = 0;
    Seconds for_builders{0};  ///< These three are the work that is left.
    Seconds for_cpus{0};
    Seconds for_gpus{0};
  };

  void show(const Load& load, bool leads, bool database_is_up);

  Metrics metrics_;
  std::int64_t leases_lost_ = 0;
};

}  // namespace tunefarm::coordinator
