#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include <optional>
#include "protocol/socket.h"
#include "support/metrics.h"
#include "support/timing_lock.h"

namespace tunefarm {

/// Does one item. It runs in a disposable child process, so it may crash, hang or leak.
using Perform = std::function<wire::Result(const wire::Item&)>;

/// All that makes a builder differ from a measure worker.
struct Role {
  std::string program;
  std::string description;
  wire::Ready ready;
  Turn::Kind turn;
  int metrics_port;
  Metrics::Name duration;
  wire::Outcome on_crash;
  Perform set_up;  ///< Goes first, under its own time limit. It may be empty.
  Perform perform;

  /// The GPU that it works on. Then it takes turns with that GPU's other workers, and not with the
  /// host's, and its child has no memory limit, since the driver maps memory freely.
  struct Gpu {
    int ordinal = 0;
    std::string bus_id;
    std::string driver;
  };
  std::optional<Gpu> gpu = {};
};

struct WorkerOptions {
  std::string farm;
  std::string metrics;
  std::string timing_lock = kDefaultTimingLock;
  std::int64_t memory_mebibytes = 4096;
};

/// Asks the farm for leases and works through them, until a stop signal. It outlasts any absence of
/// the coordinator, and throws Error only if the coordinator refuses it.
void serve_farm(const Role& role, const WorkerOptions& options);

/// A worker program's whole `main`. With `on_gpu` it has the flag --gpu, which picks another role.
int worker_main(const Role& usual, int argc, char** argv,
                const std::function<Role(int)>& on_gpu = {});

}  // namespace tunefarm
