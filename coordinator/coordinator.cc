#include "coordinator/coordinator.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "compiler/schedule/lower.h"
#include "support/text.h"

namespace tunefarm::coordinator {
namespace {

/// Each job numbers its items and trials within a block of this many.
constexpr std::int64_t kIdBlock = std::int64_t{1} << 32;

/// A commit that takes longer means that the database is away.
constexpr Seconds kSlowCommit(1);

}  // namespace

Coordinator::Coordinator(Effects& effects, std::int64_t first_id, Clock::time_point now)
    : effects_(effects), dispatcher_(first_id), next_block_(first_id), now_(now) {}

void Coordinator::advance(Clock::time_point now) {
  // A longer step means that this process was stopped, and so were the jobs.
  const Seconds step = std::min<Seconds>(now - std::exchange(now_, now), Seconds(1));
  for (Entry& entry : entries_ | std::views::values) {
    if (entry.job && entry.job->is_running() && obstacle(entry).empty()) {
      entry.job->spend(step);
    } else if (!entry.job && obstacle(entry).empty()) {
      entry.spent_opening += step;
    }
    if (now - entry.heard > kClientTime) {
      end(entry, wire::JobStatus::CANCELLED);
    }
  }
  std::erase_if(entries_,
                [&](const auto& entry) { return now - entry.second.heard > kClientTime; });
  for (const Dispatcher::Finished& given_up : dispatcher_.expire(now)) {
    take_results(given_up, std::nullopt);
  }
  drive();
}

void Coordinator::receive(const Message& message) {
  const wire::Envelope& envelope = message.envelope;
  std::optional<wire::Envelope> answer;
  if (envelope.has_ready()) {
    dispatcher_.ready(message.peer, envelope.ready(), now_);
  } else if (envelope.has_heartbeat()) {
    dispatcher_.heartbeat(message.peer, envelope.heartbeat().lease(), now_);
  } else if (envelope.has_report()) {
    on_report(message.peer, envelope.report());
  } else if (envelope.has_submit()) {
    answer = on_submit(envelope.submit());
  } else if (envelope.has_poll()) {
    answer = on_poll(envelope.poll());
  } else if (envelope.has_lookup()) {
    effects_.look_up(message);
  } else if (envelope.has_list_devices()) {
    wire::Devices& devices = *answer.emplace().mutable_devices();
    std::ranges::for_each(dispatcher_.devices(),
                          [&](const wire::Device& d) { *devices.add_devices() = d; });
  } else {
    answer = refusal(wire::Refusal::BAD_REQUEST, "the coordinator does not know this request");
  }
  if (answer) {
    answer->set_request(envelope.request());
    effects_.send(message.peer, std::move(*answer));
  }
  drive();
}

void Coordinator::on_report(const Peer& peer, const wire::Report& report) {
  const Receipt receipt{peer, report.lease()};
  const auto awaits_it = [&](const Commit& commit) {
    return commit.receipt && commit.receipt->lease == receipt.lease;
  };
  if (const auto finished = dispatcher_.report(peer, report, now_)) {
    take_results(*finished, receipt);
  } else if (std::ranges::none_of(commits_, awaits_it)) {
    acknowledge(receipt);
  }
}

void Coordinator::take_results(const Dispatcher::Finished& finished,
                               const std::optional<Receipt>& receipt) {
  const auto found = entries_.find(finished.job);
  if (found != entries_.end() && found->second.job) {
    Job& job = *found->second.job;
    for (const wire::Result& result : finished.results) {
      job.add_result(result, finished.worker);
    }
    if (db::Batch batch = job.take_batch(); !batch.trials.empty() || !batch.winners.empty()) {
      commit(finished.job, job, std::move(batch), receipt);
      return;
    }
  }
  if (receipt) {
    acknowledge(*receipt);
  }
}

void Coordinator::commit(std::int64_t id, Job& job, db::Batch batch,
                         std::optional<Receipt> receipt) {
  commits_.push_back({id, job.status(), std::move(receipt), now_});
  effects_.commit(std::move(batch));
}

void Coordinator::committed(const std::optional<std::string>& failure) {
  Commit done = std::move(commits_.front());
  commits_.pop_front();
  if (failure) {
    failed(done.job, refusal(wire::Refusal::FAILED, *failure));
  } else if (const auto found = entries_.find(done.job);
             found != entries_.end() && found->second.job && !found->second.answer.has_refusal()) {
    *found->second.answer.mutable_status() = std::move(done.status);
  }
  if (done.receipt) {
    acknowledge(*done.receipt);
  }
}

void Coordinator::acknowledge(const Receipt& receipt) {
  wire::Envelope ack;
  ack.mutable_ack()->set_lease(receipt.lease);
  effects_.send(receipt.peer, std::move(ack));
}

wire::Envelope Coordinator::on_submit(const wire::Submit& submit) try {
  if (!(submit.budget_seconds() >= 0) || submit.max_trials() < 0) {
    throw InputError("a job's limits cannot be negative");
  }
  const db::JobRecord record{submit.job(),
                             submit.name(),
                             submit.program(),
                             submit.extraction(),
                             {submit.target(), submit.device(), kGeneratorVersion},
                             Seconds(submit.budget_seconds()),
                             submit.max_trials(),
                             submit.seed()};
  entries_.emplace(
      record.id,
      Entry{record, {parse_target(submit.target()), submit.device(), kGeneratorVersion}, now_});
  wire::Poll poll;
  poll.set_job(record.id);
  return on_poll(poll);
} catch (const InputError& error) {
  return refusal(wire::Refusal::BAD_REQUEST, error.what());
}

wire::Envelope Coordinator::on_poll(const wire::Poll& poll) {
  const auto found = entries_.find(poll.job());
  if (found == entries_.end()) {
    return refusal(wire::Refusal::UNKNOWN_JOB, "the farm has no such job in hand");
  }
  Entry& entry = found->second;
  entry.heard = now_;
  if (poll.cancel()) {
    end(entry, wire::JobStatus::CANCELLED);
  }
  wire::Envelope answer = entry.answer;
  if (!answer.has_refusal() && answer.mutable_status()->state() == wire::JobStatus::RUNNING) {
    answer.mutable_status()->set_note(obstacle(entry));
  }
  return answer;
}

void Coordinator::choose_device(Entry& entry) {
  std::set<std::string> names;
  for (const wire::Device& device : dispatcher_.devices()) {
    if (can_run(device.instruction_set(), device.cores(), entry.demand.target)) {
      names.insert(device.name());
    }
  }
  if (names.size() == 1) {
    entry.demand.device = entry.record.setting.device = *names.begin();
  } else if (names.size() > 1) {
    entry.answer = refusal(
        wire::Refusal::BAD_REQUEST,
        "several devices run this target; pick one with --device:\n  " + join(names, "\n  "));
  }
}

void Coordinator::opened(const JobPlan& plan) {
  const auto found = entries_.find(plan.record.id);
  if (found == entries_.end() || found->second.job ||
      found->second.answer.status().state() != wire::JobStatus::RUNNING) {
    return;
  }
  Entry& entry = found->second;
  *entry.answer.mutable_status() = entry.job.emplace(plan, next_block_ += kIdBlock).status();
  entry.job->spend(entry.spent_opening);
  dispatcher_.open(plan.record.id, entry.demand);
  drive();
}

void Coordinator::proposed(std::int64_t job, const std::vector<Candidate>& candidates) {
  if (const auto found = entries_.find(job); found != entries_.end() && found->second.job) {
    found->second.job->add_candidates(candidates);
    drive();
  }
}

void Coordinator::failed(std::int64_t job, const wire::Envelope& refusal) {
  if (const auto found = entries_.find(job); found != entries_.end()) {
    end(found->second, wire::JobStatus::FAILED);
    found->second.answer = refusal;
  }
}

void Coordinator::end(Entry& entry, wire::JobStatus::State state) {
  const std::int64_t id = entry.record.id;
  if (entry.job && entry.job->is_running()) {
    entry.job->stop(state);
    commit(id, *entry.job, entry.job->take_batch(), std::nullopt);
  } else if (!entry.job && !entry.answer.has_refusal()) {
    entry.answer.mutable_status()->set_state(state);
  }
  dispatcher_.close(id);
  effects_.close(id);
}

std::string Coordinator::obstacle(const Entry& entry) const {
  const ByRole workers = dispatcher_.workers_for(entry.demand);
  if (!commits_.empty() && now_ - commits_.front().started > kSlowCommit) {
    return "waiting for the database";
  }
  if (workers.measure == 0) {
    const db::Setting& wanted = entry.record.setting;
    return fmt::format("waiting for a measure worker that runs {}{}", wanted.target,
                       wanted.device.empty() ? "" : " on " + wanted.device);
  }
  return workers.build == 0 ? "waiting for a builder" : "";
}

void Coordinator::drive(Entry& entry) {
  if (!entry.opening && !entry.answer.has_refusal() &&
      entry.answer.status().state() == wire::JobStatus::RUNNING) {
    if (entry.demand.device.empty()) {
      choose_device(entry);
    }
    entry.opening = !entry.demand.device.empty();
    if (entry.opening) {
      effects_.open(entry.record);
    }
  }
  if (!entry.job || !entry.job->is_running()) {
    return;
  }
  Job& job = *entry.job;
  if (auto request = job.take_search_request(dispatcher_.workers_for(entry.demand).measure)) {
    effects_.search(std::move(*request));
  }
  for (wire::Item& item : job.take_work()) {
    dispatcher_.enqueue(entry.record.id, std::move(item));
  }
  if (job.is_complete()) {
    end(entry, wire::JobStatus::DONE);
  }
}

void Coordinator::drive() {
  for (Entry& entry : entries_ | std::views::values) {
    drive(entry);
  }
  for (auto& [peer, lease] : dispatcher_.assign(now_)) {
    wire::Envelope envelope;
    *envelope.mutable_lease() = std::move(lease);
    if (!effects_.send(peer, std::move(envelope))) {
      dispatcher_.drop(peer);
    }
  }
}

std::int64_t Coordinator::running_jobs() const {
  return std::ranges::count_if(entries_ | std::views::values, [](const Entry& entry) {
    return entry.job && entry.job->is_running();
  });
}

}  // namespace tunefarm::coordinator
