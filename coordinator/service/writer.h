#pragma once

#include <atomic>
#include <map>

#include "db/store.h"

namespace tunefarm::coordinator {

/// A Store that waits for as long as the database is away. Not thread-safe.
class Writer {
 public:
  /// What it shares with other threads.
  struct Condition {
    std::atomic<bool> stopping = false;  ///< Then it throws Unavailable in place of waiting.
    std::atomic<bool> database_is_up = true;
  };

  Writer(const db::Mandate& mandate, Condition& condition)
      : store_(mandate), condition_(condition) {}

  /// This one does not wait.
  std::vector<db::JobRecord> find_detached_jobs() { return store_.find_detached_jobs(); }

  db::Standing admit_job(const db::JobRecord& job);

  /// Throws Error for a job that coordinators keep dying over.
  void begin_opening(std::int64_t job);

  std::optional<db::PlanRecord> find_plan(const std::string& model, const db::Setting& setting);

  db::History open_job(const db::JobRecord& job, const std::vector<db::JobTask>& tasks);

  /// Returns the jobs whose batch the database refused, and why. The others are committed.
  std::map<std::int64_t, std::string> commit(const std::vector<db::Batch>& batches);

 private:
  void persist(const std::function<void()>& access);

  db::Store store_;
  Condition& condition_;
};

}  // namespace tunefarm::coordinator
