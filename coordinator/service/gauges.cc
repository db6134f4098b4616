#include "coordinator/service/gauges.h"

#include <array>

namespace tunefarm::coordinator {
namespace {

using Name = Metrics::Name;

constexpr Name kLeader{"tunefarm_leader", "1 while this coordinator leads its farm."};
constexpr Name kDatabase{"tunefarm_database_up", "0 while the database cannot be reached."};
constexpr Name kQueued{"tunefarm_queue_depth", "Items that wait for a worker or a commit.",
                       "queue"};
constexpr Name kWork{"tunefarm_waiting_work_seconds",
                     "How long one worker would take over what the jobs have left.", "workers"};
constexpr Name kWorkers{"tunefarm_workers", "Live workers.", "role"};
constexpr Name kBusy{"tunefarm_workers_busy", "Workers that hold a lease.", "role"};
constexpr Name kDrained{"tunefarm_workers_drained", "Workers that rest because they drifted."};
constexpr Name kRunning{"tunefarm_jobs_running", "Jobs that are running."};
constexpr Name kWaiting{"tunefarm_jobs_waiting", "Jobs that lack a worker or the database."};

constexpr Name kTrials{"tunefarm_trials_total", "Trials committed, by outcome.", "outcome"};
constexpr Name kLost{"tunefarm_leases_lost_total", "Leases whose worker went silent."};
constexpr Name kSetAside{"tunefarm_candidates_set_aside_total",
                         "Candidates that were given up because their workers were lost."};
constexpr Name kRefusals{"tunefarm_refusals_total", "Requests refused, by cause.", "cause"};
constexpr Name kLookups{"tunefarm_lookups_total", "Tasks looked up, by result.", "result"};

constexpr Name kBuildTime{"tunefarm_build_seconds", "Time to build one candidate."};
constexpr Name kMeasureTime{"tunefarm_measure_seconds", "Time to check and time one candidate."};
constexpr Name kCommitTime{"tunefarm_commit_seconds", "Time for one commit."};
constexpr Name kSearchTime{"tunefarm_search_seconds", "Time to propose one wave of candidates."};

/// In the order of wire::Refusal::Cause.
constexpr std::array kCauses{"failed", "bad_request", "unknown_job", "denied", "busy"};

}  // namespace

Gauges::Gauges(const std::string& address, int usual_port) : metrics_(address, usual_port) {
  // A counter that first appears at 1 shows no increase.
  for (int outcome = wire::OK; outcome <= wire::Outcome_MAX; ++outcome) {
    metrics_.count(kTrials, outcome_name(static_cast<wire::Outcome>(outcome)), 0);
  }
  for (const char* cause : kCauses) {
    metrics_.count(kRefusals, cause, 0);
  }
  metrics_.count(kLost, "", 0);
  metrics_.count(kSetAside, "", 0);
  count_lookup(0, 0);
}

void Gauges::show(const Load& load, bool leads, bool database_is_up) {
  const auto set = [&](const Name& gauge, const char* label, std::int64_t value) {
    metrics_.set(gauge, label, static_cast<double>(value));
  };
  set(kLeader, "", leads ? 1 : 0);
  set(kDatabase, "", database_is_up ? 1 : 0);
  set(kQueued, "build", load.queued.build);
  set(kQueued, "measure", load.queued.measure);
  set(kQueued, "commit", load.unacknowledged);
  metrics_.set(kWork, "builder", load.for_builders.count());
  metrics_.set(kWork, "cpu", load.for_cpus.count());
  metrics_.set(kWork, "gpu", load.for_gpus.count());
  set(kWorkers, "builder", load.workers.build);
  set(kWorkers, "measure", load.workers.measure);
  set(kBusy, "builder", load.busy.build);
  set(kBusy, "measure", load.busy.measure);
  set(kDrained, "", load.drained);
  set(kRunning, "", load.running);
  set(kWaiting, "", load.waiting);
  metrics_.pulse(!database_is_up ? "waiting for the database" : (leads ? "" : "standing by"));
}

void Gauges::stand_by(bool database_is_up) {
  leases_lost_ = 0;
  show(Load(), false, database_is_up);
}

void Gauges::show(const Coordinator& coordinator, bool database_is_up) {
  const Dispatcher& dispatcher = coordinator.dispatcher();
  Load load{.queued = dispatcher.queued(), .unacknowledged = coordinator.unacknowledged()};
  for (const auto& [peer, worker] : dispatcher.roster().workers()) {
    const auto role = worker.pool->builds() ? &ByRole::build : &ByRole::measure;
    load.workers.*role += 1;
    load.busy.*role += dispatcher.job_of(peer) ? 1 : 0;
    load.drained += worker.drained_at ? 1 : 0;
  }
  for (const auto& [job, ticket] : coordinator.tickets()) {
    const double trials = real(ticket.trials_to_come());
    load.for_builders += trials * dispatcher.usual_item(job, true);
    (ticket.demand().target.gpu ? load.for_gpus : load.for_cpus) +=
        trials * dispatcher.usual_item(job, false);
    load.running += ticket.phase() == Ticket::Phase::running ? 1 : 0;
    load.waiting +=
        ticket.phase() != Ticket::Phase::ended && !coordinator.obstacle(ticket.demand()).empty();
  }
  const std::int64_t lost = dispatcher.leases_lost();
  metrics_.count(kLost, "", static_cast<double>(lost - std::exchange(leases_lost_, lost)));
  show(load, true, database_is_up);
}

void Gauges::count_commit(const std::vector<db::Batch>& batches, Seconds took) {
  metrics_.observe(kCommitTime, took);
  for (const db::Batch& batch : batches) {
    for (const db::TrialRecord& trial : batch.trials) {
      metrics_.count(kTrials, trial.outcome);
      if (trial.set_aside) {
        metrics_.count(kSetAside, "");
      }
    }
  }
}

void Gauges::count_refusal(const wire::Refusal& refusal) {
  metrics_.count(kRefusals, kCauses.at(refusal.cause()));
}

void Gauges::count_lookup(std::int64_t hits, std::int64_t misses) {
  metrics_.count(kLookups, "hit", static_cast<double>(hits));
  metrics_.count(kLookups, "miss", static_cast<double>(misses));
}

void Gauges::time_search(Seconds took) {
  metrics_.observe(kSearchTime, took);
}

void Gauges::time_results(const wire::Report& report) {
  for (const wire::Result& result : report.results()) {
    if (result.outcome() == wire::OK && result.seconds() >= 0 && result.seconds() < 1e4) {
      metrics_.observe(result.artifact().empty() ? kMeasureTime : kBuildTime,
                       Seconds(result.seconds()));
    }
  }
}

}  // namespace tunefarm::coordinator
