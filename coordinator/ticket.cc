#include "coordinator/ticket.h"

#include <array>

#include "compiler/schedule/lower.h"

namespace tunefarm::coordinator {
namespace {

struct Ending {
  const char* stored;
  wire::JobStatus::State shown;
};

/// In the order of Ticket::End. A client that comes back never learns that its job was set aside.
constexpr std::array<Ending, 4> kEndings{{{"done", wire::JobStatus::DONE},
                                          {"cancelled", wire::JobStatus::CANCELLED},
                                          {"failed", wire::JobStatus::FAILED},
                                          {"set_aside", wire::JobStatus::RUNNING}}};

}  // namespace

Ticket::Ticket(db::JobRecord record, Clock::time_point now)
    : record_(std::move(record)),
      demand_{parse_target(record_.setting.target), record_.setting.device, kGeneratorVersion},
      heard_(now) {
  record_.setting = {demand_.target.text(), demand_.device, kGeneratorVersion};
  answer_.mutable_status();
}

std::int64_t Ticket::trials_to_come() const {
  if (job_ || phase_ == Phase::ended) {
    return job_ ? job_->trials_to_come() : 0;
  }
  return record_.max_trials > 0 ? record_.max_trials : Plateau(1).left();
}

void Ticket::admitted(const db::Standing& stored) {
  is_stored_ = true;
  spent_ = stored.spent;
  demand_.device = record_.setting.device = stored.device.empty() ? demand_.device : stored.device;
  status_.set_number(stored.number);
  status_.set_device(demand_.device);
  status_.set_trials(stored.trials);
  status_.set_failures(stored.failures);
  phase_ = phase_ == Phase::ended ? phase_ : Phase::waiting;
  for (const Ending& ending : kEndings) {
    if (stored.state == ending.stored) {
      phase_ = Phase::ended;
      has_changed_ = false;
      status_.set_state(ending.shown);
      status_.set_note(stored.note);
    }
  }
  if (phase_ == Phase::waiting || !has_changed_) {
    *answer_.mutable_status() = status_;
  }
}

db::JobRecord Ticket::begin_opening(const std::string& device) {
  phase_ = Phase::opening;
  demand_.device = record_.setting.device = device;
  db::JobRecord whole = record_;
  std::string().swap(record_.program);
  return whole;
}

void Ticket::begin_audition(Handle handle, std::string program, std::vector<Tryout> tryouts) {
  phase_ = Phase::choosing;
  record_.program = std::move(program);
  audition_.emplace(handle, record_.setting.target, std::move(tryouts));
}

Sites Ticket::end_audition() {
  Audition::Verdict verdict = audition_ ? audition_->verdict() : Audition::Verdict();
  audition_.reset();
  status_.set_audition_ms(verdict.gain.count());
  return std::move(verdict.overruled);
}

void Ticket::opened(Handle handle, const Workload& workload, JobCommons& commons) {
  phase_ = Phase::running;
  demand_.has_declarations = workload.has_declarations;
  job_.emplace(handle, record_, workload, commons);
  status_.set_device(demand_.device);
  has_changed_ = true;
}

void Ticket::end(End how, const std::string& note, const wire::Envelope& why) {
  const Ending& ending = kEndings.at(static_cast<std::size_t>(how));
  if (job_) {
    job_->report(batch_, status_);
    job_.reset();
  }
  audition_.reset();
  phase_ = Phase::ended;
  has_changed_ = true;
  batch_.standing = {.state = ending.stored, .note = note};
  status_.set_state(ending.shown);
  status_.set_note(note);
  if (why.has_refusal()) {
    answer_ = why;
  }
}

void Ticket::disown(const wire::Envelope& why) {
  answer_ = is_stored_ ? answer_ : why;
}

void Ticket::pass(Seconds step, const std::string& obstacle) {
  if (phase_ != Phase::ended) {
    spent_ += obstacle.empty() ? step : Seconds(0);
    has_changed_ |= std::exchange(batch_.standing.note, obstacle) != obstacle;
  }
}

bool Ticket::is_abandoned(Clock::time_point now) const {
  return phase_ != Phase::ended && !record_.detached && now - heard_ > kClientTime;
}

bool Ticket::is_settled() const {
  return phase_ == Phase::ended && !is_committing_ &&
         (is_stored_ ? !has_changed_ : answer_.has_refusal());
}

bool Ticket::is_over(Clock::time_point now) const {
  return is_settled() &&
         (status_.state() == wire::JobStatus::RUNNING || now - heard_ > kClientTime);
}

std::optional<db::Batch> Ticket::take_batch(Clock::time_point now) {
  // Its row also shows that a coordinator has it in hand.
  const Seconds interval(batch_.standing.note.empty() ? 1 : 5);
  const bool is_due = has_changed_ || (job_ && job_->has_news()) ||
                      (phase_ != Phase::ended && now - last_batch_ > interval);
  if (!is_stored_ || !is_due) {
    return std::nullopt;
  }
  if (job_) {
    job_->report(batch_, status_);
  }
  status_.set_spent_seconds(spent_.count());
  in_batch_ = status_;
  has_changed_ = false;
  is_committing_ = true;
  last_batch_ = now;
  batch_.job = record_.id;
  batch_.setting = record_.setting;
  batch_.standing.trials = status_.trials();
  batch_.standing.failures = status_.failures();
  batch_.standing.spent = spent_;
  return std::exchange(batch_, {record_.id, {}, batch_.standing});
}

void Ticket::committed() {
  if (std::exchange(is_committing_, false) && !answer_.has_refusal()) {
    *answer_.mutable_status() = std::move(in_batch_);
  }
}

void Ticket::refused(const std::string& reason) {
  is_committing_ = false;
  answer_ = refusal(wire::Refusal::FAILED, reason);
}

wire::Envelope Ticket::answer(const std::string& obstacle) const {
  wire::Envelope answer = answer_;
  if (answer.has_status() && answer.status().state() == wire::JobStatus::RUNNING) {
    answer.mutable_status()->set_note(obstacle);
  }
  return answer;
}

}  // namespace tunefarm::coordinator
