#pragma once

#include <functional>
#include <optional>
#include <string>

#include "db/connection.h"

namespace tunefarm::db {

/// Another coordinator leads the farm now. Nothing was written.
class Fenced : public Error {
 public:
  Fenced() : Error("another coordinator has taken over") {}
};

/// A database, and on whose behalf it is used.
struct Mandate {
  std::string url;
  std::string farm = {};
  std::int64_t epoch = 0;  ///< Of the leader. 0 for a farm that holds no election.
};

/// A connection that is made again when it is next needed, so after Unavailable a caller just calls
/// again. Not thread-safe.
class Session {
 public:
  explicit Session(Mandate mandate) : mandate_(std::move(mandate)) {}

  const std::string& farm() const { return mandate_.farm; }

  /// One statement, which needs no mandate.
  std::vector<Row> run(std::string_view sql, const Parameters& parameters = {});

  /// One transaction. Throws Fenced.
  void transact(const std::function<void(Connection&)>& work);

  /// What PostgreSQL calls the sessions of that epoch's leader.
  static std::string name_for(std::int64_t epoch);

 private:
  void use(const std::function<void(Connection&)>& work);

  Mandate mandate_;
  std::optional<Connection> connection_;
};

/// Applies the migrations that the database lacks. Throws Error, also if it comes from a newer
/// release.
void migrate(const std::string& url);

}  // namespace tunefarm::db
