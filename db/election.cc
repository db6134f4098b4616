#include "db/election.h"

#include <embedded/queries.h>

namespace tunefarm::db {

namespace sql = embedded::queries;

std::optional<std::int64_t> Election::stand(const std::string& holder) {
  std::int64_t lapsed = 0;
  for (const Row& row : session_.run(sql::find_lapsed_leader, {session_.farm(), term_.count()})) {
    lapsed = row.integer(0);
    session_.run(sql::end_sessions, {Session::name_for(lapsed)});
  }
  const std::vector<Row> won = session_.run(sql::take_lead, {session_.farm(), holder, lapsed});
  return won.empty() ? std::nullopt : std::optional(won[0].integer(0));
}

bool Election::renew(std::int64_t epoch) {
  return !session_.run(sql::renew_lead, {epoch, true}).empty();
}

void Election::resign(std::int64_t epoch) {
  session_.run(sql::renew_lead, {epoch, false});
}

}  // namespace tunefarm::db
