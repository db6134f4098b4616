// Time, jobs and commits. What each message does is in requests.cc.

#include "coordinator/coordinator.h"

#include <algorithm>
#include <ranges>

#include "support/error.h"
#include "support/text.h"

namespace tunefarm::coordinator {
namespace {

using Phase = Ticket::Phase;

/// A commit that takes longer means that the database is away.
constexpr Seconds kSlowCommit(1);

double weight_of(const std::string& priority) {
  return priority == "high" ? 16 : (priority == "low" ? 1 : 4);
}

}  // namespace

Coordinator::Coordinator(Effects& effects, std::string local_user, std::int64_t first_id,
                         Clock::time_point now)
    : effects_(effects),
      gate_(std::move(local_user)),
      dispatcher_(first_id),
      last_handle_(first_id),
      told_(now),
      now_(now),
      last_sweep_(now) {}

Handle Coordinator::new_handle() {
  return last_handle_ += std::int64_t{1} << 32;  // A job numbers its items and trials from it.
}

void Coordinator::advance(Clock::time_point now) {
  // A longer step means that this process was stopped, which is no fault of workers or clients.
  now_ += std::min<Clock::duration>(now - std::exchange(told_, now), std::chrono::seconds(1));
  if (now_ - last_sweep_ < dispatcher_.pace() / 50) {
    return;
  }
  const Seconds step = now_ - std::exchange(last_sweep_, now_);
  for (auto& [job, ticket] : tickets_) {
    ticket.pass(step, obstacle(ticket.demand()));
    if (ticket.is_abandoned(now_)) {
      end(job, Ticket::End::set_aside, "its client went silent");
    }
  }
  std::erase_if(tickets_, [&](const auto& entry) { return entry.second.is_over(now_); });
  std::erase_if(checks_, [&](const auto& entry) {
    const bool is_abandoned = now_ - entry.second.heard > Ticket::kClientTime;
    if (is_abandoned) {
      dispatcher_.close(entry.first);
    }
    return is_abandoned;
  });
  for (const Dispatcher::Finished& set_aside : dispatcher_.expire(now_)) {
    take_results(set_aside);
  }
}

void Coordinator::set_keys(const std::vector<PublicKey>& keys) {
  gate_.set_keys(keys);
  dispatcher_.drop_if([&](const Roster::Worker& worker) { return !gate_.knows(worker.key); });
}

void Coordinator::adopt(db::JobRecord record) {
  const Handle job = new_handle();
  const Ticket& ticket = tickets_.emplace(job, Ticket(std::move(record), now_)).first->second;
  effects_.admit(job, ticket.record());
}

Ticket* Coordinator::ticket_in(Handle job, Phase phase) {
  const auto found = tickets_.find(job);
  return found != tickets_.end() && found->second.phase() == phase ? &found->second : nullptr;
}

void Coordinator::admitted(Handle job, const db::Standing& stored) {
  if (const auto found = tickets_.find(job); found != tickets_.end()) {
    found->second.admitted(stored);
  }
}

void Coordinator::forked(Handle job, std::string program, std::vector<Tryout> tryouts) {
  if (Ticket* ticket = ticket_in(job, Phase::opening)) {
    ticket->begin_audition(job, std::move(program), std::move(tryouts));
    const db::JobRecord& record = ticket->record();
    dispatcher_.open(job, ticket->demand(), record.owner, weight_of(record.priority));
  }
}

void Coordinator::opened(Handle job, const Workload& workload) {
  if (Ticket* ticket = ticket_in(job, Phase::opening)) {
    ticket->opened(job, workload, commons_);
    const db::JobRecord& record = ticket->record();
    dispatcher_.open(job, ticket->demand(), record.owner, weight_of(record.priority));
  }
}

void Coordinator::proposed(Handle job, const std::vector<Candidate>& candidates) {
  if (Ticket* ticket = ticket_in(job, Phase::running)) {
    ticket->job()->add_candidates(candidates);
  }
}

void Coordinator::failed(Handle job, const wire::Envelope& refusal) {
  if (Ticket* ticket = ticket_in(job, Phase::ended)) {
    ticket->disown(refusal);
  } else if (tickets_.contains(job)) {
    end(job, Ticket::End::failed, refusal.refusal().reason(), refusal);
  }
}

void Coordinator::end(Handle job, Ticket::End how, const std::string& note,
                      const wire::Envelope& why) {
  Ticket& ticket = tickets_.at(job);
  if (ticket.phase() != Phase::ended) {
    legacies_[job] = ticket.job() == nullptr ? Job::Legacy() : ticket.job()->withdraw();
    ticket.end(how, note, why);
    ticket.hear(now_);
    dispatcher_.close(job);
  }
}

/// A job that opens as another ends may read the database before that one's last trials are in it.
/// So the ended job's commons and searches stay until then, for the new one to join.
void Coordinator::release_legacies() {
  const bool is_quiet =
      std::ranges::none_of(tickets_ | std::views::values, [](const Ticket& ticket) {
        return ticket.phase() == Phase::opening ||
               (ticket.phase() == Phase::ended && !ticket.is_settled());
      });
  std::erase_if(legacies_, [&](const auto& entry) {
    const bool is_released = is_quiet || !tickets_.contains(entry.first);
    if (is_released) {
      effects_.close(entry.first, entry.second.last);
    }
    return is_released;
  });
}

std::optional<Coordinator::Receipt> Coordinator::take_results(
    const Dispatcher::Finished& finished) {
  if (const auto found = checks_.find(finished.job); found != checks_.end()) {
    for (const wire::Result& result : finished.results) {
      found->second.check.add_result(result);
    }
  }
  if (Ticket* choosing = ticket_in(finished.job, Phase::choosing)) {
    for (const wire::Result& result : finished.results) {
      choosing->audition()->add_result(result);
    }
  }
  Ticket* ticket = ticket_in(finished.job, Phase::running);
  if (ticket == nullptr) {
    return std::nullopt;
  }
  Job& job = *ticket->job();
  const std::size_t earlier = job.new_trials().size();
  for (const wire::Result& result : finished.results) {
    job.add_result(result, finished.worker, finished.set_aside);
  }
  Receipt receipt{ticket->record().id, {}};
  for (const db::TrialRecord& trial : job.new_trials() | std::views::drop(earlier)) {
    receipt.trials.push_back(trial.id);
  }
  return receipt.trials.empty() ? std::nullopt : std::optional(receipt);
}

void Coordinator::acknowledge(const Peer& peer, std::int64_t lease,
                              const std::vector<std::int64_t>& trials) {
  wire::Envelope ack;
  ack.mutable_ack()->set_lease(lease);
  ack.mutable_ack()->mutable_trials()->Add(trials.begin(), trials.end());
  effects_.send(peer, std::move(ack));
}

/// What comes in while one commit is under way goes into the next, so commits grow with the load.
void Coordinator::commit() {
  std::vector<db::Batch> batches;
  for (Ticket& ticket : tickets_ | std::views::values) {
    if (std::optional<db::Batch> batch = ticket.take_batch(now_)) {
      batch->peak_gflops = dispatcher_.roster().peak_gflops_for(ticket.demand());
      batches.push_back(std::move(*batch));
    }
  }
  if (!batches.empty()) {
    for (Receipt& receipt : receipts_ | std::views::values) {
      receipt.is_committing = true;
    }
    committing_since_ = now_;
    effects_.commit(std::move(batches));
  }
}

void Coordinator::committed(const std::map<std::int64_t, std::string>& refused) {
  committing_since_.reset();
  for (auto& [job, ticket] : tickets_) {
    if (const auto found = refused.find(ticket.record().id); found != refused.end()) {
      ticket.refused(found->second);
      end(job, Ticket::End::failed, found->second);
    } else {
      ticket.committed();
    }
  }
  std::erase_if(receipts_, [&](const auto& entry) {
    const auto& [sender, receipt] = entry;
    if (receipt.is_committing) {
      acknowledge(sender.first, sender.second,
                  refused.contains(receipt.job) ? std::vector<std::int64_t>() : receipt.trials);
    }
    return receipt.is_committing;
  });
}

bool Coordinator::is_database_away() const {
  return committing_since_ && now_ - *committing_since_ > kSlowCommit;
}

std::string Coordinator::obstacle(const Demand& demand) const {
  if (is_database_away()) {
    return "waiting for the database";
  }
  const ByRole workers = dispatcher_.roster().count_for(demand);
  if (demand.has_declarations && (workers.measure == 0 || workers.build == 0)) {
    return "waiting for workers that take source code, which needs the sandbox, and clang-19 on a "
           "builder";
  }
  if (workers.measure == 0) {
    return fmt::format("waiting for a measure worker that runs {}{}", demand.target.text(),
                       demand.device.empty() ? "" : " on " + demand.device);
  }
  if (workers.build == 0) {
    const bool has_others = std::ranges::any_of(dispatcher_.roster().pools() | std::views::values,
                                                &Roster::Pool::builds);
    return has_others ? "waiting for a builder of the coordinator's release"
                      : "waiting for a builder";
  }
  return "";
}

void Coordinator::drive_audition(Handle job, Ticket& ticket) {
  Audition& audition = *ticket.audition();
  for (wire::Item& item : audition.take_work()) {
    dispatcher_.enqueue(job, std::move(item));
  }
  if (audition.is_complete() ||
      ticket.spent() > Audition::kShareOfBudget * ticket.record().budget) {
    dispatcher_.close(job);
    const Sites overruled = ticket.end_audition();
    effects_.open(job, ticket.begin_opening(ticket.demand().device), overruled);
  }
}

void Coordinator::drive(Handle job, Ticket& ticket) {
  const Demand& demand = ticket.demand();
  if (ticket.phase() == Phase::waiting) {
    const std::vector<std::string> devices = dispatcher_.roster().devices_for(demand);
    ticket.has_waited |= devices.empty();
    // Once a detached job is waiting, nobody is there to choose.
    if (devices.size() == 1 ||
        (!devices.empty() && ticket.has_waited && ticket.record().detached)) {
      effects_.open(job, ticket.begin_opening(devices[0]), std::nullopt);
    } else if (devices.size() > 1) {
      failed(job, refusal(wire::Refusal::BAD_REQUEST,
                          "several devices run this target; pick one of these devices:\n  " +
                              join(devices, "\n  ")));
    }
  }
  if (const Seconds budget = ticket.record().budget;
      ticket.phase() == Phase::opening && budget.count() > 0 && ticket.spent() > budget) {
    end(job, Ticket::End::done,
        fmt::format("no task is tuned, since the budget was too small to work them out; a "
                    "budget of about {:.0f} s would be a start",
                    60 + 10 * budget.count()));
  }
  if (ticket.phase() == Phase::choosing) {
    drive_audition(job, ticket);
  }
  if (ticket.phase() != Phase::running) {
    return;
  }
  Job& running = *ticket.job();
  const std::int64_t rivals = dispatcher_.rivals_on(demand.device);
  if (auto request = running.take_search_request(
          ticket.spent(), dispatcher_.roster().count_for(demand).measure, rivals,
          dispatcher_.roster().peak_gflops_for(demand))) {
    effects_.search(job, std::move(*request));
  }
  for (wire::Item& item : running.take_work(ticket.spent(), rivals)) {
    dispatcher_.enqueue(job, std::move(item));
  }
  if (running.is_complete(ticket.spent())) {
    end(job, Ticket::End::done, running.shortfall(ticket.spent()));
  }
}

void Coordinator::act() {
  release_legacies();
  for (auto& [job, ticket] : tickets_) {
    drive(job, ticket);
  }
  for (auto& [handle, running] : checks_) {
    for (wire::Item& item : running.check.take_work()) {
      dispatcher_.enqueue(handle, std::move(item));
    }
  }
  if (!committing_since_) {
    commit();
  }
  if (is_database_away()) {
    return;
  }
  for (auto& [peer, lease] : dispatcher_.assign(now_)) {
    wire::Envelope envelope;
    *envelope.mutable_lease() = std::move(lease);
    if (!effects_.send(peer, std::move(envelope))) {
      dispatcher_.drop(peer);
    }
  }
}

}  // namespace tunefarm::coordinator
