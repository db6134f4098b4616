#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "coordinator/check.h"
#include "coordinator/dispatcher.h"
#include "coordinator/gate.h"
#include "coordinator/ticket.h"

namespace tunefarm::coordinator {

/// All that a Coordinator does to the world. None of these may block or call back at once.
class Effects {
 public:
  virtual ~Effects() = default;

  /// False if the peer has gone.
  virtual bool send(const Peer& peer, wire::Envelope envelope) = 0;

  /// Answered by `admitted`, `opened` and `proposed` in turn, or by `failed`. An opening that has
  /// had no audition to overrule anything may answer with `forked` instead.
  virtual void admit(Handle job, const db::JobRecord& record) = 0;
  virtual void open(Handle job, const db::JobRecord& record,
                    const std::optional<Sites>& overruled) = 0;
  virtual void search(Handle job, SearchRequest request) = 0;

  /// There will be no more searching for this job, which may never have been opened.
  virtual void close(Handle job, SearchRequest last) = 0;

  /// Answered by `committed`. There is one at a time.
  virtual void commit(std::vector<db::Batch> batches) = 0;

  /// Sends the answer itself, to a request that is allowed and that no job has to do with.
  virtual void consult(const Message& request) = 0;
};

/// The farm's logic, as a state machine that is told the time. Its memory is only a cache: after a
/// restart, workers ask again, clients submit again, and jobs go on from the database.
///
/// Tell it the time, then of any events, and then let it `act`. Do so several times a second.
class Coordinator {
 public:
  /// `first_id` must be random, so that no two coordinators number anything alike.
  Coordinator(Effects& effects, std::string local_user, std::int64_t first_id,
              Clock::time_point now);

  void advance(Clock::time_point now);

  /// The keys in force from now on. The workers of any other lose their leases.
  void set_keys(const std::vector<PublicKey>& keys);

  /// Takes a job that an earlier coordinator left.
  void adopt(db::JobRecord record);

  void receive(const Message& message);
  void admitted(Handle job, const db::Standing& stored);
  void forked(Handle job, std::string program, std::vector<Tryout> tryouts);
  void opened(Handle job, const Workload& workload);
  void proposed(Handle job, const std::vector<Candidate>& candidates);
  void failed(Handle job, const wire::Envelope& refusal);

  /// The batches are committed, but for those of the jobs with these ids, for these reasons.
  void committed(const std::map<std::int64_t, std::string>& refused);

  /// Moves every job along, hands out work, and commits what is new.
  void act();

  /// Tells the sender of `request`, if it can understand that answer.
  void answer(const Message& request, wire::Envelope envelope);

  const Gate& gate() const { return gate_; }
  const Dispatcher& dispatcher() const { return dispatcher_; }
  const std::map<Handle, Ticket>& tickets() const { return tickets_; }

  /// What the job waits for, if anything.
  std::string obstacle(const Demand& demand) const;

  /// The reports that wait for a commit.
  std::int64_t unacknowledged() const { return std::ssize(receipts_); }

 private:
  struct Receipt {
    std::int64_t job = 0;  ///< Its id.
    std::vector<std::int64_t> trials;
    bool is_committing = false;
  };

  struct RunningCheck {
    std::string owner;
    std::int64_t id = 0;
    Clock::time_point heard;
    Check check;
  };

  std::optional<wire::Envelope> handle(const Message& message, const Caller& caller);
  void on_report(const Peer& peer, const wire::Report& report);
  wire::Envelope on_submit(const wire::Submit& submit, const Caller& caller);
  wire::Envelope on_poll(std::int64_t job, bool cancel, const Caller& caller);
  wire::Envelope on_check(const wire::Check& request, const Caller& caller);

  Handle new_handle();
  Ticket* ticket_in(Handle job, Ticket::Phase phase);
  std::map<Handle, Ticket>::iterator find_job(std::int64_t id);

  /// Returns what the worker's acknowledgement has to wait for, if anything.
  std::optional<Receipt> take_results(const Dispatcher::Finished& finished);
  void acknowledge(const Peer& peer, std::int64_t lease, const std::vector<std::int64_t>& trials);

  void end(Handle job, Ticket::End how, const std::string& note, const wire::Envelope& why = {});
  void drive(Handle job, Ticket& ticket);
  void drive_audition(Handle job, Ticket& ticket);
  void release_legacies();
  void commit();
  bool is_database_away() const;

  Effects& effects_;
  Gate gate_;
  Dispatcher dispatcher_;
  JobCommons commons_;
  Handle last_handle_;

  Clock::time_point told_;  ///< The time as it was last told.
  Clock::time_point now_;   ///< The same, less any time for which this process was stopped.
  Clock::time_point last_sweep_;

  std::map<Handle, Ticket> tickets_;
  std::map<Handle, Job::Legacy> legacies_;
  std::map<Handle, RunningCheck> checks_;
  std::map<std::pair<Peer, std::int64_t>, Receipt> receipts_;  ///< By worker and lease.
  std::optional<Clock::time_point> committing_since_;
};

}  // namespace tunefarm::coordinator
