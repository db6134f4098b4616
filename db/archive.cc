#include "db/archive.h"

#include <embedded/queries.h>

#include "db/rows.h"
#include "support/text.h"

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
  change(sql::drop_blobs, {});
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

std::vector<TrialRecord> Archive::list_trials(const std::string& task, const Setting& setting,
                                              std::int64_t skip) {
  std::vector<TrialRecord> trials;
  for (const Row& row : session_.run(
           sql::list_trials, {task, setting.target, setting.device, setting.generator, skip})) {
    TrialRecord& trial = trials.emplace_back();
    trial.job = row.integer(0);
    trial.schedule = row.fields[1];
    trial.outcome = row.fields[2];
    trial.reason = row.fields[3];
    for (const std::string& sample : split_text(row.fields[4], " ")) {
      trial.samples_ms.push_back(std::stod(sample));
    }
    trial.versus_default = row.real_if_any(5);
    trial.build_time = Seconds(row.real_if_any(6).value_or(0));
    trial.recorded_at = row.fields[7];
  }
  return trials;
}

std::int64_t Archive::keep_blob(const std::string& name) {
  const std::int64_t parts = std::ssize(change(sql::keep_blob, {name}));
  if (parts == 0) {
    change(sql::drop_blobs, {});
  }
  return parts;
}

void Archive::add_blob(const std::string& name, std::int64_t part, std::int64_t size,
                       std::string_view bytes) {
  session_.transact([&](Connection& connection) {
    connection.run_on_bytes(sql::add_blob, {name, part, size}, bytes);
  });
}

BlobPart Archive::find_blob(const std::string& name, std::int64_t part) {
  std::vector<Row> rows;
  session_.transact([&](Connection& connection) {
    rows = connection.run_on_bytes(sql::find_blob, {name, part});
  });
  return rows.empty() ? BlobPart() : BlobPart{rows[0].integer(0), std::move(rows[0].fields[1])};
}

void Archive::set_label(const std::string& label, const std::string& target,
                        const std::string& device, const std::string& schedule,
                        const std::string& decisions, Milliseconds time) {
  change(sql::set_label, {label, target, device, schedule, decisions, time.count()});
}

void Archive::add_notes(const std::string& shelf, const std::vector<std::string>& texts) {
  change(sql::add_notes, {shelf, texts});
}

std::vector<std::string> Archive::find_notes(const std::string& shelf, std::int64_t skip) {
  std::vector<std::string> texts;
  for (Row& row : session_.run(sql::find_notes, {shelf, skip})) {
    texts.push_back(std::move(row.fields[0]));
  }
  return texts;
}

bool Archive::discard_job(std::int64_t number, const std::string& user, bool is_admin) {
  return !change(sql::discard_job, {number, user, is_admin}).empty();
}

bool Archive::revoke_key(const std::string& name) {
  return !change(sql::revoke_key, {session_.farm(), name}).empty();
}

}  // namespace tunefarm::db
