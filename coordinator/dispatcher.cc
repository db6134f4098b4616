#include "coordinator/dispatcher.h"

#include <algorithm>
#include <bit>
#include <ranges>

#include "support/error.h"

namespace tunefarm::coordinator {
namespace {

// Builders take little at a time, so that they finish together. A measure worker takes much, since
// the host's builders rest while it works.
constexpr std::int64_t kMostBuilds = 4;
constexpr std::int64_t kMostMeasurements = 64;

/// The longest turn that a job gets while others wait.
constexpr Seconds kSlice(0.25);

}  // namespace

Shares& Dispatcher::shares_of(const Account& account, bool of_builds) {
  return of_builds ? builder_shares_ : device_shares_[account.demand.device];
}

void Dispatcher::open(Handle job, const Demand& demand, const std::string& owner, double weight) {
  jobs_.emplace(job, Account{demand});
  builder_shares_.join(job, owner, weight);
  device_shares_[demand.device].join(job, owner, weight);
}

void Dispatcher::enqueue(Handle job, wire::Item item) {
  Queue& queue = jobs_.at(job).queue(item.has_build());
  queue.work.push_back({std::move(item)});
}

void Dispatcher::close(Handle job) {
  const auto closed = jobs_.extract(job);
  if (!closed) {
    return;
  }
  builder_shares_.leave(job);
  shares_of(closed.mapped(), false).leave(job);
  std::erase_if(device_shares_, [](const auto& entry) { return entry.second.size() == 0; });
  for (Lease& lease : leases_ | std::views::values) {
    if (lease.job == job) {
      lease.work.clear();
    }
  }
}

void Dispatcher::ready(const Message& ready, Clock::time_point now) {
  // A Ready from a lease's holder crossed that lease on the way, or else the lease was lost. Either
  // way it renews nothing.
  if (!leases_.contains(ready.peer)) {
    Roster::Worker* known = roster_.find(ready.peer);
    Roster::Worker& worker = known == nullptr ? roster_.enlist(ready, now) : *known;
    worker.heard = now;
    worker.pace = std::max(pace_of(ready.envelope.ready()), pace());
    roster_.make_idle(ready.peer, now);
  }
}

Seconds Dispatcher::pace() const {
  const auto slower = std::bit_ceil(1 + roster_.workers().size() / 1024);
  return std::min<Seconds>(kHeartbeatInterval * slower, kSlowestPace);
}

void Dispatcher::heartbeat(const Peer& peer, std::int64_t lease, Clock::time_point now) {
  const auto held = leases_.find(peer);
  if (Roster::Worker* worker = roster_.find(peer);
      worker != nullptr && (held == leases_.end() || held->second.id == lease)) {
    worker->heard = now;
  }
}

void Dispatcher::requeue(Handle job, std::vector<Work> work) {
  for (Work& one : work | std::views::reverse) {
    Queue& queue = jobs_.at(job).queue(one.item.has_build());
    queue.work.push_front(std::move(one));
  }
}

/// Charges the job what its lease really took, which leaves out the wait for the host's turn.
void Dispatcher::settle(const Lease& lease, bool builds, const wire::Report& report,
                        Clock::time_point now) {
  if (const auto found = jobs_.find(lease.job); found != jobs_.end()) {
    Seconds worked(0);
    for (const wire::Result& result : report.results()) {
      worked += Seconds(result.seconds());
    }
    const Seconds held = now - lease.granted;
    const Seconds took = worked.count() > 0 && worked < held ? worked : held;
    shares_of(found->second, builds).charge(lease.job, took - lease.charged);
    Seconds& usual = found->second.queue(builds).usual_item;
    usual += (took / std::max(report.results_size(), 1) - usual) / 4;
  }
}

/// Whether `result` may be this worker's own fault, such as too low a limit on its memory, and
/// another is left to try.
bool Dispatcher::passes_on(Handle job, const Peer& peer, const wire::Result& result) {
  constexpr std::int64_t kMostUnfit = 8;
  if (!result.in_setup() || result.outcome() == wire::OK || result.outcome() == wire::WRONG ||
      roster_.find(peer)->pool->builds()) {
    return false;
  }
  Account& account = jobs_.at(job);
  account.unfit.insert(peer);
  if (!shuns(account, peer) || std::ssize(account.unfit) > kMostUnfit) {
    account.unfit.clear();  // It is the task's fault.
  }
  return !account.unfit.empty();
}

bool Dispatcher::shuns(const Account& account, const Peer& peer) const {
  return account.unfit.contains(peer) &&
         roster_.count_for(account.demand).measure > std::ssize(account.unfit);
}

std::optional<Dispatcher::Finished> Dispatcher::report(const Peer& peer, const wire::Report& report,
                                                       Clock::time_point now) {
  heartbeat(peer, report.lease(), now);
  const auto held = leases_.find(peer);
  if (held == leases_.end() || held->second.id != report.lease()) {
    return std::nullopt;
  }
  Lease lease = std::move(leases_.extract(held).mapped());
  Roster::Worker& worker = *roster_.find(peer);
  Finished finished{lease.job, worker.info.worker()};
  for (const wire::Result& result : report.results()) {
    const auto work =
        std::ranges::find(lease.work, result.item(), [](const Work& w) { return w.item.id(); });
    if (work != lease.work.end() && !passes_on(lease.job, peer, result)) {
      if (work->item.has_measure() && !result.disturbed()) {
        drift_.observe(worker.info.device().name(), work->item.measure(), result, worker.streak,
                       now);
      }
      finished.results.push_back(result);
      lease.work.erase(work);
    }
  }
  worker.items += std::ssize(finished.results);
  if (!worker.pool->builds() && worker.streak.is_drift(now)) {
    roster_.drain(peer, now);
  }
  settle(lease, worker.pool->builds(), report, now);
  requeue(lease.job, std::move(lease.work));
  return finished;
}

std::int64_t Dispatcher::lease_size(Handle job, bool builds) {
  Account& account = jobs_.at(job);
  const Queue& queue = account.queue(builds);
  const ByRole workers = roster_.count_for(account.demand);
  const std::int64_t even =
      builds ? std::min(ceil_div(std::ssize(queue.work), 2 * workers.build), kMostBuilds)
             : std::min(ceil_div(std::ssize(queue.work), workers.measure), kMostMeasurements);
  const Shares& shares = shares_of(account, builds);
  if (shares.size() == 1) {
    return even;
  }
  // A small share gets short turns, so that it only fills the gaps between a large one's waves.
  const double in_slice = kSlice * shares.standing(job) / (queue.usual_item + Seconds(1e-6));
  return std::min(even, static_cast<std::int64_t>(in_slice));
}

std::optional<Dispatcher::Lease> Dispatcher::lease_for(const Roster::Pool& pool,
                                                       Clock::time_point now) {
  std::vector<Handle> waiting;
  for (auto& [job, account] : jobs_) {
    if (!account.queue(pool.builds()).work.empty() && pool.serves(account.demand) &&
        !shuns(account, pool.idle.front())) {
      waiting.push_back(job);
    }
  }
  if (waiting.empty()) {
    return std::nullopt;
  }
  Shares& shares = shares_of(jobs_.at(waiting[0]), pool.builds());
  Lease lease{next_lease_++, shares.pick(waiting), now};
  const std::int64_t size = lease_size(lease.job, pool.builds());
  Queue& queue = jobs_.at(lease.job).queue(pool.builds());
  std::size_t bytes = 0;
  // An item that has been lost before goes alone, so that it takes no others down with it.
  do {
    bytes += queue.work.front().item.ByteSizeLong();
    lease.work.push_back(std::move(queue.work.front()));
    queue.work.pop_front();
  } while (std::ssize(lease.work) < size && bytes < kMaxMessageBytes / 4 &&
           lease.work.back().losses == 0 && queue.work.front().losses == 0);
  lease.charged = queue.usual_item * lease.work.size();
  shares.charge(lease.job, lease.charged);
  return lease;
}

std::vector<Dispatcher::Grant> Dispatcher::assign(Clock::time_point now) {
  std::vector<Grant> grants;
  for (Roster::Pool& pool : roster_.pools() | std::views::values) {
    for (std::size_t turns = pool.idle.size(); turns > 0; --turns) {
      std::optional<Lease> lease = lease_for(pool, now);
      const auto is_unfit = [&](const Account& job) {
        return job.unfit.contains(pool.idle.front());
      };
      if (!lease && std::ranges::none_of(jobs_ | std::views::values, is_unfit)) {
        break;
      }
      if (!lease) {  // There may be work for the next in line.
        std::ranges::rotate(pool.idle, pool.idle.begin() + 1);
        continue;
      }
      Grant& grant = grants.emplace_back(Grant{roster_.take_idle(pool), {}});
      grant.lease.set_id(lease->id);
      for (const Work& work : lease->work) {
        *grant.lease.add_items() = work.item;
      }
      roster_.find(grant.peer)->heard = now;
      leases_.emplace(grant.peer, std::move(*lease));
    }
  }
  return grants;
}

void Dispatcher::drop(const Peer& peer) {
  if (auto held = leases_.extract(peer)) {
    requeue(held.mapped().job, std::move(held.mapped().work));
  }
  for (Account& account : jobs_ | std::views::values) {
    account.unfit.erase(peer);
  }
  roster_.remove(peer);
}

void Dispatcher::drop_if(const std::function<bool(const Roster::Worker&)>& is_unwanted) {
  std::vector<Peer> unwanted;
  for (const auto& [peer, worker] : roster_.workers()) {
    if (is_unwanted(worker)) {
      unwanted.push_back(peer);
    }
  }
  std::ranges::for_each(unwanted, [&](const Peer& peer) { drop(peer); });
}

std::vector<Dispatcher::Finished> Dispatcher::expire(Clock::time_point now) {
  const auto is_silent = [&](const Roster::Worker& worker) {
    return now - worker.heard > kLeaseTime * (std::max(worker.pace, pace()) / kHeartbeatInterval);
  };
  std::vector<Finished> set_aside;
  for (auto& [peer, lease] : leases_) {
    const Roster::Worker& worker = *roster_.find(peer);
    if (!is_silent(worker)) {
      continue;
    }
    ++leases_lost_;
    for (Work& work : lease.work) {
      if (++work.losses == kMaxLosses) {
        wire::Result result = failure(
            wire::CRASHED, fmt::format("{} workers were lost while they held it", kMaxLosses));
        result.set_item(work.item.id());
        set_aside.push_back({lease.job, worker.info.worker(), {result}, true});
      }
    }
    std::erase_if(lease.work, [](const Work& work) { return work.losses == kMaxLosses; });
  }
  drop_if(is_silent);
  return set_aside;
}

std::optional<Handle> Dispatcher::job_of(const Peer& peer) const {
  const auto held = leases_.find(peer);
  return held == leases_.end() ? std::nullopt : std::optional(held->second.job);
}

std::int64_t Dispatcher::rivals_on(const std::string& device) const {
  return std::ssize(device_shares_.at(device));
}

Seconds Dispatcher::usual_item(Handle job, bool of_builds) const {
  const auto found = jobs_.find(job);
  return found == jobs_.end()
             ? Queue().usual_item
             : (of_builds ? found->second.builds : found->second.measurements).usual_item;
}

ByRole Dispatcher::queued() const {
  ByRole count;
  for (const Account& account : jobs_ | std::views::values) {
    count.build += std::ssize(account.builds.work);
    count.measure += std::ssize(account.measurements.work);
  }
  return count;
}

}  // namespace tunefarm::coordinator
