#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "coordinator/roster.h"
#include "coordinator/shares.h"

namespace tunefarm::coordinator {

/// Queues and leases. It does no I/O, and is told the time.
///
/// Every item that goes in comes out as exactly one result, unless its job is closed first. An item
/// whose lease lapses is queued again, and after kMaxLosses of those it is set aside. One that a
/// worker cannot even set up goes to others first.
class Dispatcher {
 public:
  /// At the usual pace. It grows with the pace.
  static constexpr Seconds kLeaseTime{3};
  static constexpr int kMaxLosses = 3;

  struct Grant {
    Peer peer;
    wire::Lease lease;
  };

  struct Finished {
    Handle job = 0;
    std::string worker;
    std::vector<wire::Result> results = {};
    bool set_aside = false;
  };

  /// Leases are numbered from `first_lease`, which must be far from any earlier coordinator's.
  explicit Dispatcher(std::int64_t first_lease) : next_lease_(first_lease) {}

  /// `demand` must name its device.
  void open(Handle job, const Demand& demand, const std::string& owner, double weight);
  void enqueue(Handle job, wire::Item item);
  void close(Handle job);

  /// Throws InputError if the worker's description is malformed.
  void ready(const Message& ready, Clock::time_point now);

  /// How often workers should speak, so that all together send a few thousand heartbeats a second.
  Seconds pace() const;

  /// Renews `lease`, if the peer holds it.
  void heartbeat(const Peer& peer, std::int64_t lease, Clock::time_point now);

  /// Ends the lease. Nothing if the peer does not hold it, as when it has lapsed.
  std::optional<Finished> report(const Peer& peer, const wire::Report& report,
                                 Clock::time_point now);

  /// Leases queued items to idle workers, in fair shares.
  std::vector<Grant> assign(Clock::time_point now);

  /// Forgets a worker that leaves or cannot be reached. Its lease counts as no loss.
  void drop(const Peer& peer);
  void drop_if(const std::function<bool(const Roster::Worker&)>& is_unwanted);

  /// Forgets the workers that have been silent for kLeaseTime. Returns the items set aside.
  std::vector<Finished> expire(Clock::time_point now);

  const Roster& roster() const { return roster_; }

  /// The job whose lease the worker holds, if any.
  std::optional<Handle> job_of(const Peer& peer) const;

  /// How many jobs share the device, this one included.
  std::int64_t rivals_on(const std::string& device) const;

  ByRole queued() const;

  /// How long one of the job's builds or measurements takes. A guess, before it has had any.
  Seconds usual_item(Handle job, bool of_builds) const;

  std::int64_t leases_lost() const { return leases_lost_; }

 private:
  struct Work {
    wire::Item item;
    int losses = 0;
  };

  struct Queue {
    std::deque<Work> work = {};
    Seconds usual_item{0.02};
  };

  struct Account {
    Demand demand;
    Queue builds = {};
    Queue measurements = {};
    std::set<Peer> unfit = {};  ///< They failed to set one of its measurements up.

    Queue& queue(bool of_builds) { return of_builds ? builds : measurements; }
  };

  struct Lease {
    std::int64_t id = 0;
    Handle job = 0;
    Clock::time_point granted;
    Seconds charged{0};
    std::vector<Work> work = {};
  };

  Shares& shares_of(const Account& account, bool of_builds);
  void requeue(Handle job, std::vector<Work> work);
  std::int64_t lease_size(Handle job, bool builds);
  std::optional<Lease> lease_for(const Roster::Pool& pool, Clock::time_point now);
  bool passes_on(Handle job, const Peer& peer, const wire::Result& result);
  bool shuns(const Account& account, const Peer& peer) const;
  void settle(const Lease& lease, bool builds, const wire::Report& report, Clock::time_point now);

  std::int64_t next_lease_;
  std::int64_t leases_lost_ = 0;
  Roster roster_;
  DriftWatch drift_;
  std::map<Handle, Account> jobs_;
  std::unordered_map<Peer, Lease> leases_;
  Shares builder_shares_;
  std::map<std::string, Shares> device_shares_;
};

}  // namespace tunefarm::coordinator
