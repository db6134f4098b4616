#pragma once

#include "db/session.h"
#include "support/basics.h"

namespace tunefarm::db {

/// Picks one leader among a farm's coordinators, by the database's clock alone. A leader that has
/// lost the lead cannot know at once, so each of its writes checks its epoch. Its functions throw
/// Unavailable.
class Election {
 public:
  /// A leader that does not renew for this long may be replaced.
  static constexpr Seconds kTerm{5};

  Election(const std::string& url, const std::string& farm, Seconds term = kTerm)
      : session_({url, farm}), term_(term) {}

  /// The new epoch, if nobody leads.
  std::optional<std::int64_t> stand(const std::string& holder);

  /// False if another leads by now.
  bool renew(std::int64_t epoch);

  /// Lets a standby take over at once.
  void resign(std::int64_t epoch);

 private:
  Session session_;
  Seconds term_;
};

}  // namespace tunefarm::db
