#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "compiler/ir/target.h"
#include "coordinator/contest.h"

namespace tunefarm::coordinator {

/// One model's contests under one budget. It does no I/O: its owner feeds it results, candidates
/// and time, and then takes what it wants done.
///
/// Candidates go in waves, all built and then all timed, so that a host with few cores switches
/// between the two seldom.
class Job {
 public:
  /// Items and trials are numbered from `first_id`, which must be far from any other job's.
  Job(const JobPlan& plan, std::int64_t first_id);

  void add_result(const wire::Result& result, const std::string& worker);
  void add_candidates(const std::vector<Candidate>& candidates);
  void spend(Seconds time) { spent_ += time; }

  /// Ends the job, unless it has ended.
  void stop(wire::JobStatus::State state);

  std::vector<wire::Item> take_work();
  std::optional<SearchRequest> take_search_request(std::int64_t measure_workers);

  /// What has to be committed before `status()`, as it is now, may be shown.
  db::Batch take_batch();

  /// Whether the budget is spent, or there is nothing left to do.
  bool is_complete() const;

  bool is_running() const { return state_ == wire::JobStatus::RUNNING; }
  wire::JobStatus status() const;

 private:
  void pursue(Attempt attempt);
  void issue(Attempt attempt, wire::Item item);
  void record(const Attempt& attempt, const wire::Result& result, const std::string& worker,
              std::optional<double> score);

  /// How many more candidates the limits on trials and time leave room for.
  std::int64_t room() const;

  db::JobRecord record_;
  Target target_;
  std::int64_t weight_bytes_;
  std::vector<Contest> contests_;
  std::int64_t next_id_;
  Seconds spent_;
  wire::JobStatus::State state_ = wire::JobStatus::RUNNING;

  std::int64_t started_ = 0;  ///< Candidates that count against the limit on trials.
  std::int64_t failures_ = 0;
  std::string last_failure_;
  bool searching_ = false;
  bool exhausted_ = false;

  std::map<std::int64_t, Attempt> under_way_;  ///< By item.
  std::vector<Attempt> built_;                 ///< Waiting for the rest of their wave.
  std::vector<wire::Item> work_;
  std::vector<Observation> observations_;
  db::Batch batch_;
};

}  // namespace tunefarm::coordinator
