#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "compiler/ir/target.h"
#include "coordinator/drift.h"
#include "coordinator/workload.h"

namespace tunefarm::coordinator {

/// What one job asks of workers.
struct Demand {
  Target target;
  std::string device;  ///< Empty while any will do.
  std::int64_t generator = 0;
  bool has_declarations = false;  ///< It has source code, which not every worker takes.
};

/// A count of builders or builds, and one of measure workers or measurements.
struct ByRole {
  std::int64_t build = 0;
  std::int64_t measure = 0;
};

/// The workers that are alive, in pools of those that can do just the same work. So no question
/// about a job's workers looks at each of a thousand.
class Roster {
 public:
  struct Pool {
    wire::Ready offer;  ///< What the first of them said.
    std::int64_t members = 0;
    std::int64_t drained = 0;
    std::deque<Peer> idle = {};  ///< The longest idle first.

    bool builds() const { return !offer.has_device(); }
    bool serves(const Demand& demand) const;
  };

  struct Worker {
    wire::Ready info;
    std::string key;
    Pool* pool = nullptr;
    Clock::time_point joined;
    Clock::time_point heard;
    Seconds pace = kHeartbeatInterval;  ///< The slowest that it may be keeping.
    bool is_idle = false;
    std::int64_t items = 0;
    DriftWatch::Streak streak = {};
    std::optional<Clock::time_point> drained_at = {};
  };

  /// How long a worker that drifted gets no work, unless its pool has no other.
  static constexpr Seconds kRest{300};

  /// Throws InputError if `ready` is malformed.
  Worker& enlist(const Message& ready, Clock::time_point now);

  Worker* find(const Peer& peer);
  void remove(const Peer& peer);

  /// Lines the worker up for work, unless it is drained.
  void make_idle(const Peer& peer, Clock::time_point now);

  /// The pool must have one.
  Peer take_idle(Pool& pool);

  /// Does nothing to the last of a pool: its races are still fair, and its jobs would stall.
  void drain(const Peer& peer, Clock::time_point now);

  /// Those that are not drained.
  ByRole count_for(const Demand& demand) const;

  /// The names of the devices that can time for it.
  std::vector<std::string> devices_for(const Demand& demand) const;

  /// That of all the cores or the GPU that its target uses, or 0.
  double peak_gflops_for(const Demand& demand) const;

  std::vector<wire::Device> devices() const;

  std::map<std::string, Pool>& pools() { return pools_; }
  const std::map<std::string, Pool>& pools() const { return pools_; }
  const std::unordered_map<Peer, Worker>& workers() const { return workers_; }

 private:
  std::map<std::string, Pool> pools_;
  std::unordered_map<Peer, Worker> workers_;
};

}  // namespace tunefarm::coordinator
