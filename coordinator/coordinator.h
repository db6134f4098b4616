#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "coordinator/dispatcher.h"
#include "coordinator/job.h"

namespace tunefarm::coordinator {

/// All that a Coordinator does to the world. None of these may block or call back at once.
class Effects {
 public:
  virtual ~Effects() = default;

  /// False if the peer has gone.
  virtual bool send(const Peer& peer, wire::Envelope envelope) = 0;

  /// Answered by `opened` or `failed`.
  virtual void open(const db::JobRecord& job) = 0;

  /// Answered by `proposed` or `failed`.
  virtual void search(SearchRequest request) = 0;

  /// Answered by `committed`, in order.
  virtual void commit(db::Batch batch) = 0;

  /// Sends the peer the stored winners itself.
  virtual void look_up(const Message& request) = 0;

  /// There will be no more searching for this job.
  virtual void close(std::int64_t job) = 0;
};

/// The farm's logic, as a state machine that is told the time. Its memory is only a cache: after a
/// restart, workers ask again and clients submit again, and jobs go on from the database.
class Coordinator {
 public:
  /// A job whose client says nothing for this long is set aside.
  static constexpr Seconds kClientTime{10};

  /// `first_id` must be random, so that no two coordinators number anything alike.
  Coordinator(Effects& effects, std::int64_t first_id, Clock::time_point now);

  /// Call it before each event, and several times a second.
  void advance(Clock::time_point now);

  void receive(const Message& message);
  void opened(const JobPlan& plan);
  void proposed(std::int64_t job, const std::vector<Candidate>& candidates);
  void failed(std::int64_t job, const wire::Envelope& refusal);

  /// The oldest outstanding batch is committed, or else was refused for this reason.
  void committed(const std::optional<std::string>& failure);

  const Dispatcher& dispatcher() const { return dispatcher_; }
  std::int64_t running_jobs() const;
  std::int64_t pending_commits() const { return std::ssize(commits_); }

 private:
  struct Entry {
    db::JobRecord record;
    Demand demand;
    Clock::time_point heard;
    bool opening = false;
    Seconds spent_opening{0};
    std::optional<Job> job = {};
    wire::Envelope answer = {};  ///< Its committed status, or why it failed.
  };

  struct Receipt {
    Peer peer;
    std::int64_t lease = 0;
  };

  struct Commit {
    std::int64_t job;
    wire::JobStatus status;
    std::optional<Receipt> receipt;
    Clock::time_point started;
  };

  void on_report(const Peer& peer, const wire::Report& report);
  wire::Envelope on_submit(const wire::Submit& submit);
  wire::Envelope on_poll(const wire::Poll& poll);

  void take_results(const Dispatcher::Finished& finished, const std::optional<Receipt>& receipt);
  void commit(std::int64_t id, Job& job, db::Batch batch, std::optional<Receipt> receipt);
  void acknowledge(const Receipt& receipt);
  void choose_device(Entry& entry);
  void end(Entry& entry, wire::JobStatus::State state);

  /// What the job waits for, if anything. Its budget does not run meanwhile.
  std::string obstacle(const Entry& entry) const;

  /// Moves every job along, and hands out work.
  void drive();
  void drive(Entry& entry);

  Effects& effects_;
  Dispatcher dispatcher_;
  std::int64_t next_block_;
  Clock::time_point now_;
  std::map<std::int64_t, Entry> entries_;
  std::deque<Commit> commits_;
};

}  // namespace tunefarm::coordinator
