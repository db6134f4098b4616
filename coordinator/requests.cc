// What a Coordinator does with each message.

#include <ranges>

#include "compiler/foreign/kernel.h"
#include "compiler/schedule/lower.h"
#include "coordinator/coordinator.h"
#include "coordinator/limits.h"
#include "support/hash.h"
#include "support/text.h"

namespace tunefarm::coordinator {
namespace {

using wire::Envelope;

/// A compiler waits for its check, so that goes ahead of jobs.
constexpr double kCheckWeight = 16;

db::JobRecord record_of(const wire::Submit& submit, const std::string& owner) {
  if (!(submit.budget_seconds() >= 0 && submit.budget_seconds() < 1e13) ||
      submit.max_trials() < 0) {
    throw InputError("a job's limits cannot be negative or endless");
  }
  if (submit.name().size() > 4 * limits::kNameBytes ||
      submit.device().size() > limits::kNameBytes) {
    throw InputError("a job's name may have up to {} bytes, and its device's {}",
                     4 * limits::kNameBytes, limits::kNameBytes);
  }
  PlanSubject subject{.source = trimmed(submit.source())};
  for (const auto& [name, size] : submit.dims()) {
    subject.dims.emplace(trimmed(name), trimmed(size));
  }
  check_subject(subject);
  if (!std::ranges::all_of(submit.only(), is_key)) {
    throw InputError("a task's key is 32 hexadecimal digits");
  }
  const wire::Submit::Priority priority = submit.priority();
  return {.id = submit.job(),
          .name = submit.name(),
          .program = submit.program(),
          .is_one_task = submit.is_one_task(),
          .setting = {submit.target(), printable(submit.device())},
          .budget = Seconds(submit.budget_seconds()),
          .max_trials = submit.max_trials(),
          .seed = submit.seed(),
          .owner = owner,
          .priority = priority == wire::Submit::HIGH  ? "high"
                      : priority == wire::Submit::LOW ? "low"
                                                      : "normal",
          .detached = submit.detached(),
          .only = {submit.only().begin(), submit.only().end()},
          .learns = !submit.no_learning(),
          .source = subject.source,
          .dims = subject.dims};
}

}  // namespace

void Coordinator::receive(const Message& message) {
  std::variant<Caller, Envelope> admission = gate_.admit(message, now_);
  try {
    if (const Caller* caller = std::get_if<Caller>(&admission); caller == nullptr) {
      answer(message, std::get<Envelope>(std::move(admission)));
    } else if (std::optional<Envelope> reply = handle(message, *caller)) {
      answer(message, std::move(*reply));
    }
  } catch (const InputError& error) {
    answer(message, refusal(wire::Refusal::BAD_REQUEST, error.what()));
  }
}

void Coordinator::answer(const Message& request, Envelope envelope) {
  envelope.set_request(request.envelope.request());
  effects_.send(request.peer, std::move(envelope));
}

std::optional<Envelope> Coordinator::handle(const Message& message, const Caller& caller) {
  const Envelope& request = message.envelope;
  const auto& workers = dispatcher_.roster().workers();
  switch (request.body_case()) {
    case Envelope::kReady:
      if (workers.size() >= limits::kWorkers && !workers.contains(message.peer)) {
        return refusal(wire::Refusal::BUSY,
                       fmt::format("the farm has its limit of {} workers", limits::kWorkers));
      }
      dispatcher_.ready(message, now_);
      if (pace_of(request.ready()) != dispatcher_.pace()) {
        Envelope advice;
        advice.set_pace(dispatcher_.pace().count());
        return advice;
      }
      return std::nullopt;
    case Envelope::kHeartbeat:
      dispatcher_.heartbeat(message.peer, request.heartbeat().lease(), now_);
      return std::nullopt;
    case Envelope::kReport:
      on_report(message.peer, request.report());
      return std::nullopt;
    case Envelope::kLeave: {
      dispatcher_.drop(message.peer);
      Envelope done;
      done.mutable_done();
      return done;
    }
    case Envelope::kSubmit:
      return on_submit(request.submit(), caller);
    case Envelope::kPoll:
      return on_poll(request.poll().job(), request.poll().cancel(), caller);
    case Envelope::kDiscard: {
      Message signed_message = message;
      signed_message.envelope.mutable_discard()->set_by(caller.name);
      signed_message.envelope.mutable_discard()->set_is_admin(caller.is_admin);
      effects_.consult(signed_message);
      return std::nullopt;
    }
    case Envelope::kCheck:
      return on_check(request.check(), caller);
    case Envelope::kListDevices: {
      Envelope listing;
      const std::vector<wire::Device> devices = dispatcher_.roster().devices();
      listing.mutable_devices()->mutable_devices()->Add(devices.begin(), devices.end());
      return listing;
    }
    default:
      effects_.consult(message);
      return std::nullopt;
  }
}

void Coordinator::on_report(const Peer& peer, const wire::Report& report) {
  if (const auto finished = dispatcher_.report(peer, report, now_)) {
    if (std::optional<Receipt> receipt = take_results(*finished)) {
      receipts_.emplace(std::pair(peer, report.lease()), std::move(*receipt));
    }
  }
  if (!receipts_.contains({peer, report.lease()})) {
    acknowledge(peer, report.lease(), {});
  }
}

std::map<Handle, Ticket>::iterator Coordinator::find_job(std::int64_t id) {
  return std::ranges::find(tickets_, id,
                           [](const auto& entry) { return entry.second.record().id; });
}

Envelope Coordinator::on_submit(const wire::Submit& submit, const Caller& caller) {
  if (find_job(submit.job()) == tickets_.end()) {
    const auto is_callers = [&](const Ticket& ticket) {
      return ticket.phase() != Ticket::Phase::ended && ticket.record().owner == caller.name;
    };
    if (std::ranges::count_if(tickets_ | std::views::values, is_callers) >= limits::kJobsOfOwner) {
      return refusal(wire::Refusal::FAILED,
                     fmt::format("'{}' has {} jobs in the farm, which is the limit\n"
                                 "  wait for one to end, or cancel one",
                                 caller.name, limits::kJobsOfOwner));
    }
    if (tickets_.size() >= limits::kJobs) {
      return refusal(wire::Refusal::BUSY,
                     fmt::format("the farm has its limit of {} jobs", limits::kJobs));
    }
    adopt(record_of(submit, caller.name));
  }
  return on_poll(submit.job(), false, caller);
}

Envelope Coordinator::on_poll(std::int64_t job, bool cancel, const Caller& caller) {
  const auto found = find_job(job);
  if (found == tickets_.end()) {
    return refusal(wire::Refusal::UNKNOWN_JOB, "the farm has no such job in hand");
  }
  Ticket& ticket = found->second;
  if (!caller.is_admin && caller.name != ticket.record().owner) {
    return refusal(wire::Refusal::DENIED,
                   fmt::format("job {} belongs to '{}'; only its owner or an admin may cancel it",
                               ticket.number(), ticket.record().owner));
  }
  ticket.hear(now_);
  if (cancel) {
    end(found->first, Ticket::End::cancelled, "cancelled by " + caller.name);
  }
  return ticket.answer(obstacle(ticket.demand()));
}

Envelope Coordinator::on_check(const wire::Check& request, const Caller& caller) {
  Demand demand{parse_target(request.target()), request.device(), kGeneratorVersion};
  for (const wire::Check::Case& asked : request.cases()) {
    demand.has_declarations |= holds_code(asked.task());
    if (foreign::is_kernel(asked.task()) &&
        !obstacle(demand).empty()) {  // Nothing else can run it.
      return refusal(wire::Refusal::BUSY, obstacle(demand));
    }
  }
  if (const ByRole workers = dispatcher_.roster().count_for(demand);
      workers.build == 0 || workers.measure == 0) {
    return refusal(wire::Refusal::FAILED,
                   fmt::format("the farm has no workers for {}", demand.target.text()));
  }
  auto found = std::ranges::find_if(checks_, [&](const auto& entry) {
    return entry.second.id == request.id() && entry.second.owner == caller.name;
  });
  if (found == checks_.end()) {
    if (request.cases_size() > limits::kTasksInRequest) {
      throw InputError("a request may name up to {} tasks", limits::kTasksInRequest);
    }
    if (checks_.size() >= limits::kChecks) {
      return refusal(wire::Refusal::BUSY, "the farm has its limit of checks under way");
    }
    found =
        checks_.emplace(new_handle(), RunningCheck{caller.name, request.id(), now_, Check(request)})
            .first;
    demand.device = dispatcher_.roster().devices_for(demand).at(0);
    dispatcher_.open(found->first, demand, caller.name, kCheckWeight);
  }
  found->second.heard = now_;
  Envelope answer;
  *answer.mutable_verdicts() = found->second.check.verdicts();
  if (answer.verdicts().done()) {
    dispatcher_.close(found->first);
  }
  return answer;
}

}  // namespace tunefarm::coordinator
