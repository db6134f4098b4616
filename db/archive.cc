#include "db/archive.h"

#include <embedded/queries.h>

#include "db/rows.h"

namespace tunefarm::db {

namespace sql = embedded::queries;

std::vector<Row> Archive::change(std::string_view sql, const Parameters& parameters) {
  std::vector<Row> rows;
  session_.transact([&](Connection& connection) { rows = connection.run(sql, parameters); });
  return rows;
}

Archive::Winners Archive::find_winners(const Keys& tasks, bool with_unsearched) {
  return winners_in(session_.run(sql::find_winners, {tasks, with_unsearched}));
}

Archive::Winners Archive::find_best(const Keys& tasks, const std::string& target,
                                    const std::string& device) {
  return winners_in(session_.run(sql::find_best, {tasks, target, device}));
}

Archive::Winners Archive::find_relatives(const std::vector<std::string>& task_texts,
                                         const std::string& target) {
  return winners_in(session_.run(sql::find_relatives, {task_texts, target}));
}

std::optional<double> Archive::find_score(const std::string& task, const Setting& setting,
                                          const std::string& schedule) {
  const std::vector<Row> rows =
      session_.run(sql::find_score, {task, setting.target, setting.device, schedule});
  return rows.empty() ? std::nullopt : std::optional(rows[0].real(0));
}

Archive::Winners Archive::export_winners(const Keys& tasks, const std::string& after) {
  return winners_in(session_.run(sql::export_winners, {tasks, after}));
}

std::int64_t Archive::import_winners(const Winners& winners) {
  std::int64_t taken = 0;
  session_.transact([&](Connection& connection) {
    for (const WinnerRecord& winner : winners) {
      connection.run(sql::add_task, {winner.task, winner.task_text});
      taken += std::ssize(connection.run(sql::import_winner, parameters_of(winner)));
    }
  });
  return taken;
}

std::int64_t Archive::forget_winners(const Winners& winners) {
  std::int64_t forgotten = 0;
  session_.transact([&](Connection& connection) {
    for (const WinnerRecord& winner : winners) {
      const Setting& setting = winner.setting;
      forgotten += std::ssize(connection.run(
          sql::forget_winner, {winner.task, setting.target, setting.device, winner.schedule}));
    }
  });
  return forgotten;
}

std::vector<PlanRecord> Archive::find_plans(const std::string& model, const std::string& source,
                                            const std::string& after, std::int64_t bytes) {
  return plans_in(session_.run(sql::find_plans, {model, source, after, bytes}));
}

std::int64_t Archive::import_plans(const std::vector<PlanRecord>& plans) {
  std::int64_t taken = 0;
  session_.transact([&](Connection& connection) {
    for (const PlanRecord& plan : plans) {
      taken += std::ssize(connection.run(sql::import_plan, parameters_of(plan)));
    }
  });
  return taken;
}

bool Archive::forget_plan(const std::string& place) {
  return !change(sql::forget_plan, {place}).empty();
}

std::int64_t Archive::prune_trials(Seconds age) {
  return change(sql::prune_trials, {age.count()}).at(0).integer(0);
}

std::string Archive::view_jobs() {
  return session_.run(sql::view_jobs).at(0).fields.at(0);
}

std::optional<std::string> Archive::view_job(std::int64_t number) {
  const std::vector<Row> rows = session_.run(sql::view_job, {number});
  return rows.empty() ? std::nullopt : std::optional(rows[0].fields.at(0));
}

std::string Archive::view_keys() {
  return session_.run(sql::view_keys, {session_.farm()}).at(0).fields.at(0);
}

std::vector<KeyRecord> Archive::find_keys() {
  std::vector<KeyRecord> keys;
  for (const Row& row : session_.run(sql::find_keys, {session_.farm()})) {
    keys.push_back({row.fields[0], row.fields[1], row.fields[2]});
  }
  return keys;
}

void Archive::add_key(const KeyRecord& key) {
  change(sql::add_key, {session_.farm(), key.name, key.role, key.public_key});
}

bool Archive::discard_job(std::int64_t number, const std::string& user, bool is_admin) {
  return !change(sql::discard_job, {number, user, is_admin}).empty();
}

bool Archive::revoke_key(const std::string& name) {
  return !change(sql::revoke_key, {session_.farm(), name}).empty();
}

}  // namespace tunefarm::db
