#pragma once

#include <optional>
#include <string>

#include "coordinator/audition.h"
#include "coordinator/job.h"
#include "coordinator/roster.h"

namespace tunefarm::coordinator {

/// A job's stay in one coordinator: what it waits for, what it has spent, what has to be committed,
/// and what its client may be shown.
class Ticket {
 public:
  enum class Phase {
    admitting,  ///< Its row is being stored.
    waiting,    ///< For a device.
    opening,    ///< Its tasks are being extracted, and their trials read.
    choosing,   ///< Its audition is under way. Then it opens once more.
    running,
    ended,
  };

  enum class End { done, cancelled, failed, set_aside };

  /// A job whose client says nothing for this long is set aside, unless it is detached.
  static constexpr Seconds kClientTime{10};

  /// Throws InputError if the record's target is not valid.
  Ticket(db::JobRecord record, Clock::time_point now);

  Phase phase() const { return phase_; }
  const db::JobRecord& record() const { return record_; }
  const Demand& demand() const { return demand_; }

  std::int64_t number() const { return status_.number(); }
  Seconds spent() const { return spent_; }

  /// Null unless it is running.
  Job* job() { return job_ ? &*job_ : nullptr; }

  /// As for a Job, and a guess if it has yet to run.
  std::int64_t trials_to_come() const;

  /// These three move it on to the next phase. The second gives up the program, for the opening.
  void admitted(const db::Standing& stored);
  db::JobRecord begin_opening(const std::string& device);
  void opened(Handle handle, const Workload& workload, JobCommons& commons);

  /// From opening, and back to it. In between it has the program again.
  void begin_audition(Handle handle, std::string program, std::vector<Tryout> tryouts);
  Sites end_audition();

  /// Null unless it is choosing.
  Audition* audition() { return audition_ ? &*audition_ : nullptr; }

  /// It must not have ended. A job that failed answers with `why` from now on.
  void end(End how, const std::string& note, const wire::Envelope& why = {});

  /// It ended before it was stored, and now cannot be.
  void disown(const wire::Envelope& why);

  /// Its budget runs only while there is no `obstacle`.
  void pass(Seconds step, const std::string& obstacle);

  void hear(Clock::time_point now) { heard_ = now; }
  bool is_abandoned(Clock::time_point now) const;

  /// Whether it has ended, and that is committed.
  bool is_settled() const;

  /// The same, and its client has had time to ask.
  bool is_over(Clock::time_point now) const;

  /// What to commit, if it is time for that. `committed` or `refused` must follow.
  std::optional<db::Batch> take_batch(Clock::time_point now);
  void committed();
  void refused(const std::string& reason);

  /// The committed status, or why it failed.
  wire::Envelope answer(const std::string& obstacle) const;

  bool has_waited = false;  ///< For a device.

 private:
  db::JobRecord record_;
  Demand demand_;
  Phase phase_ = Phase::admitting;
  Clock::time_point heard_;
  Seconds spent_{0};
  std::optional<Audition> audition_;
  std::optional<Job> job_;

  bool is_stored_ = false;
  bool has_changed_ = false;
  bool is_committing_ = false;
  Clock::time_point last_batch_;
  db::Batch batch_;
  wire::JobStatus status_;  ///< As of the last batch taken, or of the end.
  wire::JobStatus in_batch_;
  wire::Envelope answer_;
};

}  // namespace tunefarm::coordinator
