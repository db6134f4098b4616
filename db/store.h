#pragma once

#include <vector>

#include "db/records.h"
#include "db/session.h"

namespace tunefarm::db {

/// The memory of a farm's jobs. Each call is one transaction that is safe to repeat, and throws as
/// a Session does. Not thread-safe.
class Store {
 public:
  explicit Store(Mandate mandate) : session_(std::move(mandate)) {}

  /// Stores the job, unless it is there already. Throws InputError if another job has its id.
  Standing admit_job(const JobRecord& job);

  /// Those of this farm that have not ended.
  std::vector<JobRecord> find_detached_jobs();

  /// Counts a try at extracting the job's tasks. Returns the tries since `open_job` last followed.
  std::int64_t begin_opening(std::int64_t job);

  /// The model's plan for that target and device, or else that of the device with the least name.
  std::optional<PlanRecord> find_plan(const std::string& model, const Setting& setting);

  /// Stores an admitted job's device and tasks.
  History open_job(const JobRecord& job, const std::vector<JobTask>& tasks);

  /// Once this returns, the batches survive any crash.
  void commit(const std::vector<Batch>& batches);

 private:
  Session session_;
};

}  // namespace tunefarm::db
