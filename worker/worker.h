#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "protocol/link.h"
#include "support/metrics.h"
#include "support/timing_lock.h"
#include "worker/sandbox.h"

namespace tunefarm {

/// Does one item. It runs in a disposable child process, so it may crash, hang or leak.
using Perform = std::function<wire::Result(const wire::Item&)>;

/// All that makes a builder differ from a measure worker.
struct Role {
  std::string name;  ///< Of its keys' role, and of its section in a configuration file.
  std::string description;
  std::function<wire::Ready()> offer;  ///< Called once, and not in the child.
  Sandbox sandbox;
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

  /// Runs in the child before the sandbox closes, and returns the programs that items may start. It
  /// may be empty.
  std::function<std::vector<Path>()> move_in = {};

  /// Runs before that, in a child for a user's kernel. It may be empty.
  std::function<void()> welcome = {};

  std::string program() const { return "tunefarm-" + name; }
};

struct WorkerOptions {
  Address farm;
  std::string metrics;
  std::string timing_lock = kDefaultTimingLock;
  std::int64_t memory_mebibytes = 4096;
};

/// Asks the farm for leases and works through them, until a stop signal. It outlasts any absence of
/// the coordinator, and throws Error only if the coordinator refuses it.
///
/// After SIGTERM it finishes the item in hand, reports, and hands back the rest of its lease. Any
/// other stop signal ends it at once.
void serve_farm(const Role& role, const WorkerOptions& options);

/// A worker program's whole `main`. With `on_gpu` it has the flag --gpu, which picks another role.
int worker_main(const Role& usual, int argc, char** argv,
                const std::function<Role(int)>& on_gpu = {});

}  // namespace tunefarm
