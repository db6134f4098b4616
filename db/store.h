#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "db/connection.h"
#include "db/records.h"

namespace tunefarm::db {

/// The farm's memory. Each call is one transaction that is safe to repeat, so after Unavailable the
/// caller just calls again, which reconnects. Not thread-safe.
class Store {
 public:
  /// Connects, and applies the migrations that the database lacks. Throws Error, also if the
  /// database comes from a newer release.
  explicit Store(std::string url);

  /// Stores the job and its tasks, unless they are there already.
  History open_job(const JobRecord& job, const std::vector<TaskRecord>& tasks);

  /// Once this returns, the batch survives any crash.
  void commit(const Batch& batch);

  /// For every target and device.
  std::vector<WinnerRecord> find_winners(const std::vector<std::string>& tasks);

 private:
  void transact(const std::function<void(Connection&)>& work);

  std::string url_;
  std::optional<Connection> connection_;
};

}  // namespace tunefarm::db
