#include "coordinator/dispatcher.h"

#include <algorithm>
#include <ranges>

#include "support/error.h"

namespace tunefarm::coordinator {
namespace {

// Builders take little at a time, so that they finish together. A measure worker takes much, since
// the host's builders rest while it works.
constexpr std::int64_t kMostBuilds = 4;
constexpr std::int64_t kMostMeasurements = 64;

bool serves(const wire::Ready& worker, const Demand& demand) {
  if (!worker.has_device()) {
    return worker.generator() == demand.generator;
  }
  const wire::Device& device = worker.device();
  return device.name() == demand.device &&
         can_run(device.instruction_set(), device.cores(), demand.target);
}

}  // namespace

void Dispatcher::open(std::int64_t job, Demand demand) {
  jobs_.emplace(job, Queues{std::move(demand)});
}

void Dispatcher::enqueue(std::int64_t job, wire::Item item) {
  Queues& queues = jobs_.at(job);
  (item.has_build() ? queues.builds : queues.measurements).push_back({std::move(item)});
}

void Dispatcher::close(std::int64_t job) {
  jobs_.erase(job);
  for (Worker& worker : workers_ | std::views::values) {
    if (worker.lease && worker.lease->job == job) {
      worker.lease->work.clear();
    }
  }
}

void Dispatcher::ready(const Peer& peer, const wire::Ready& ready, Clock::time_point now) {
  // A Ready from a lease's holder crossed that lease on the way, or else the lease was lost. Either
  // way it renews nothing.
  if (Worker& worker = workers_[peer]; !worker.lease) {
    worker = {ready, now, true, {}};
  }
}

void Dispatcher::heartbeat(const Peer& peer, std::int64_t lease, Clock::time_point now) {
  const auto found = workers_.find(peer);
  if (found != workers_.end() && found->second.lease && found->second.lease->id == lease) {
    found->second.heard = now;
  }
}

void Dispatcher::requeue(std::int64_t job, std::vector<Work> work) {
  for (Work& one : work | std::views::reverse) {
    Queues& queues = jobs_.at(job);
    (one.item.has_build() ? queues.builds : queues.measurements).push_front(std::move(one));
  }
}

std::optional<Dispatcher::Finished> Dispatcher::report(const Peer& peer, const wire::Report& report,
                                                       Clock::time_point now) {
  const auto found = workers_.find(peer);
  if (found == workers_.end() || !found->second.lease ||
      found->second.lease->id != report.lease()) {
    return std::nullopt;
  }
  Worker& worker = found->second;
  Lease lease = std::move(*worker.lease);
  worker.lease.reset();
  worker.heard = now;
  Finished finished{lease.job, worker.info.worker()};
  for (const wire::Result& result : report.results()) {
    if (std::erase_if(lease.work,
                      [&](const Work& work) { return work.item.id() == result.item(); }) > 0) {
      finished.results.push_back(result);
    }
  }
  requeue(lease.job, std::move(lease.work));
  return finished;
}

std::optional<Dispatcher::Lease> Dispatcher::lease_for(const wire::Ready& worker) {
  const bool builds = !worker.has_device();
  const auto queue_of = builds ? &Queues::builds : &Queues::measurements;
  auto chosen = jobs_.end();
  for (auto job = jobs_.begin(); job != jobs_.end(); ++job) {
    if (!(job->second.*queue_of).empty() && serves(worker, job->second.demand) &&
        (chosen == jobs_.end() || job->second.last_lease < chosen->second.last_lease)) {
      chosen = job;
    }
  }
  if (chosen == jobs_.end()) {
    return std::nullopt;
  }
  std::deque<Work>& queue = chosen->second.*queue_of;
  const ByRole peers = workers_for(chosen->second.demand);
  const std::int64_t share =
      builds ? std::min(ceil_div(std::ssize(queue), 2 * peers.build), kMostBuilds)
             : std::min(ceil_div(std::ssize(queue), peers.measure), kMostMeasurements);
  Lease lease{chosen->second.last_lease = next_lease_++, chosen->first};
  std::size_t bytes = 0;
  // An item that has been lost before goes alone, so that it takes no others down with it.
  do {
    bytes += queue.front().item.ByteSizeLong();
    lease.work.push_back(std::move(queue.front()));
    queue.pop_front();
  } while (std::ssize(lease.work) < share && bytes < kMaxMessageBytes / 4 &&
           lease.work.back().losses == 0 && queue.front().losses == 0);
  return lease;
}

std::vector<Dispatcher::Grant> Dispatcher::assign(Clock::time_point now) {
  std::vector<Grant> grants;
  for (auto& [peer, worker] : workers_) {
    if (!worker.asking) {
      continue;
    }
    worker.lease = lease_for(worker.info);
    if (!worker.lease) {
      continue;
    }
    worker.asking = false;
    worker.heard = now;
    Grant& grant = grants.emplace_back(Grant{peer, {}});
    grant.lease.set_id(worker.lease->id);
    for (const Work& work : worker.lease->work) {
      *grant.lease.add_items() = work.item;
    }
  }
  return grants;
}

void Dispatcher::drop(const Peer& peer) {
  if (auto worker = workers_.extract(peer); worker && worker.mapped().lease) {
    requeue(worker.mapped().lease->job, std::move(worker.mapped().lease->work));
  }
}

std::vector<Dispatcher::Finished> Dispatcher::expire(Clock::time_point now) {
  std::vector<Peer> silent;
  std::vector<Finished> given_up;
  for (auto& [peer, worker] : workers_) {
    if (now - worker.heard <= kLeaseTime) {
      continue;
    }
    silent.push_back(peer);
    if (!worker.lease) {
      continue;
    }
    for (Work& work : worker.lease->work) {
      if (++work.losses == kMaxLosses) {
        given_up.push_back(
            {worker.lease->job,
             worker.info.worker(),
             {failure(wire::CRASHED,
                      fmt::format("{} workers were lost while they held it", kMaxLosses))}});
        given_up.back().results[0].set_item(work.item.id());
      }
    }
    std::erase_if(worker.lease->work, [](const Work& work) { return work.losses == kMaxLosses; });
  }
  std::ranges::for_each(silent, [&](const Peer& peer) { drop(peer); });
  return given_up;
}

std::vector<wire::Device> Dispatcher::devices() const {
  std::map<std::string, wire::Device> distinct;
  for (const Worker& worker : workers_ | std::views::values) {
    if (worker.info.has_device()) {
      distinct.emplace(worker.info.device().SerializeAsString(), worker.info.device());
    }
  }
  const auto values = distinct | std::views::values;
  return {values.begin(), values.end()};
}

ByRole Dispatcher::workers() const {
  ByRole count;
  for (const Worker& worker : workers_ | std::views::values) {
    ++(worker.info.has_device() ? count.measure : count.build);
  }
  return count;
}

ByRole Dispatcher::workers_for(const Demand& demand) const {
  ByRole count;
  for (const Worker& worker : workers_ | std::views::values) {
    (worker.info.has_device() ? count.measure : count.build) += serves(worker.info, demand) ? 1 : 0;
  }
  return count;
}

ByRole Dispatcher::queued() const {
  ByRole count;
  for (const Queues& queues : jobs_ | std::views::values) {
    count.build += std::ssize(queues.builds);
    count.measure += std::ssize(queues.measurements);
  }
  return count;
}

}  // namespace tunefarm::coordinator
