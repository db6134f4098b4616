#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "compiler/ir/target.h"
#include "protocol/socket.h"

namespace tunefarm::coordinator {

/// What one job asks of workers.
struct Demand {
  Target target;
  std::string device;
  std::int64_t generator = 0;
};

/// A count of builders or builds, and one of measure workers or measurements.
struct ByRole {
  std::int64_t build = 0;
  std::int64_t measure = 0;
};

/// Queues, workers and leases. It does no I/O, and is told the time.
///
/// Every item that goes in comes out as exactly one result, unless its job is closed first. An item
/// whose lease lapses is queued again, and after kMaxLosses of those it comes out as crashed.
class Dispatcher {
 public:
  static constexpr Seconds kLeaseTime{3};
  static constexpr int kMaxLosses = 3;

  struct Grant {
    Peer peer;
    wire::Lease lease;
  };

  struct Finished {
    std::int64_t job = 0;
    std::string worker;
    std::vector<wire::Result> results = {};
  };

  /// Leases are numbered from `first_lease`, which must be far from any earlier coordinator's.
  explicit Dispatcher(std::int64_t first_lease) : next_lease_(first_lease) {}

  void open(std::int64_t job, Demand demand);
  void enqueue(std::int64_t job, wire::Item item);
  void close(std::int64_t job);

  void ready(const Peer& peer, const wire::Ready& ready, Clock::time_point now);

  /// Renews `lease`, if the peer holds it.
  void heartbeat(const Peer& peer, std::int64_t lease, Clock::time_point now);

  /// Ends the lease. Nothing if the peer does not hold it, as when it has lapsed.
  std::optional<Finished> report(const Peer& peer, const wire::Report& report,
                                 Clock::time_point now);

  /// Leases queued items to idle workers. Jobs take turns.
  std::vector<Grant> assign(Clock::time_point now);

  /// Forgets a worker that cannot be reached. It never saw its lease, which counts as no loss.
  void drop(const Peer& peer);

  /// Forgets the workers that have been silent for kLeaseTime. Returns the items given up on.
  std::vector<Finished> expire(Clock::time_point now);

  std::vector<wire::Device> devices() const;
  ByRole workers() const;
  ByRole workers_for(const Demand& demand) const;
  ByRole queued() const;

 private:
  struct Work {
    wire::Item item;
    int losses = 0;
  };

  struct Queues {
    Demand demand;
    std::deque<Work> builds = {};
    std::deque<Work> measurements = {};
    std::int64_t last_lease = 0;
  };

  struct Lease {
    std::int64_t id = 0;
    std::int64_t job = 0;
    std::vector<Work> work = {};
  };

  struct Worker {
    wire::Ready info;
    Clock::time_point heard;
    bool asking = false;
    std::optional<Lease> lease;
  };

  void requeue(std::int64_t job, std::vector<Work> work);
  std::optional<Lease> lease_for(const wire::Ready& worker);

  std::int64_t next_lease_;
  std::map<std::int64_t, Queues> jobs_;
  std::map<Peer, Worker> workers_;
};

}  // namespace tunefarm::coordinator
