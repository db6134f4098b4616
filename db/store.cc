#include "db/store.h"

#include <embedded/migrations.h>
#include <embedded/queries.h>

namespace tunefarm::db {
namespace {

namespace sql = embedded::queries;

void migrate(Connection& connection) {
  const auto migrations = embedded::migrations::all();
  const std::int64_t applied = connection.run(sql::begin_migrating).at(0).integer(0);
  if (applied > std::ssize(migrations)) {
    throw Error("the database is at version {}, and this tunefarm knows only up to {}; upgrade it",
                applied, migrations.size());
  }
  for (std::int64_t number = applied + 1; number <= std::ssize(migrations); ++number) {
    connection.run(migrations.at(number - 1));
    connection.run(sql::record_migration, {number});
  }
}

std::vector<WinnerRecord> winners_of(Connection& connection,
                                     const std::vector<std::string>& tasks) {
  std::vector<WinnerRecord> winners;
  for (const Row& row : connection.run(sql::find_winners, {Parameter(tasks)})) {
    winners.push_back({.task = row.fields[0],
                       .setting = {row.fields[1], row.fields[2], row.integer(3)},
                       .schedule = row.fields[4],
                       .decisions = row.fields[5],
                       .default_time = Milliseconds(row.real(6)),
                       .best_time = Milliseconds(row.real(7))});
  }
  return winners;
}

std::vector<TrialRecord> trials_of(Connection& connection, const std::vector<std::string>& tasks,
                                   const Setting& setting) {
  std::vector<TrialRecord> trials;
  for (const Row& row : connection.run(
           sql::find_trials, {tasks, setting.target, setting.device, setting.generator})) {
    trials.push_back(
        {.job = row.integer(0),
         .task = row.fields[1],
         .schedule = row.fields[2],
         .decisions = row.fields[3],
         .final = row.fields[4] == "t",
         .worker = {},
         .outcome = row.fields[5],
         .versus_default = row.fields[6].empty() ? std::nullopt : std::optional(row.real(6))});
  }
  return trials;
}

}  // namespace

Store::Store(std::string url) : url_(std::move(url)) {
  transact(migrate);
}

void Store::transact(const std::function<void(Connection&)>& work) {
  try {
    if (!connection_) {
      connection_.emplace(url_).run(sql::set_up_session);
    }
    connection_->run("begin");
    work(*connection_);
    connection_->run("commit");
  } catch (...) {
    connection_.reset();  // Closing rolls back.
    throw;
  }
}

History Store::open_job(const JobRecord& job, const std::vector<TaskRecord>& tasks) {
  History history;
  transact([&](Connection& connection) {
    std::vector<std::string> keys;
    for (const TaskRecord& task : tasks) {
      connection.run(sql::add_task, {task.key, task.text});
      keys.push_back(task.key);
    }
    const std::vector<Row> stored = connection.run(
        sql::open_job, {job.id, job.name, job.program, job.extraction, job.setting.target,
                        job.setting.device, job.budget.count(), job.max_trials, job.seed});
    history = {Seconds(stored.at(0).real(0)), trials_of(connection, keys, job.setting),
               winners_of(connection, keys)};
  });
  std::erase_if(history.winners, [&](const WinnerRecord& winner) {
    return winner.setting.target != job.setting.target ||
           winner.setting.device != job.setting.device;
  });
  return history;
}

void Store::commit(const Batch& batch) {
  const Setting& setting = batch.setting;
  transact([&](Connection& connection) {
    for (const TrialRecord& trial : batch.trials) {
      connection.run(sql::add_trial, {trial.id,
                                      trial.job,
                                      trial.task,
                                      setting.target,
                                      setting.device,
                                      setting.generator,
                                      trial.schedule,
                                      trial.decisions,
                                      trial.final,
                                      trial.worker,
                                      trial.outcome,
                                      trial.reason,
                                      trial.samples_ms,
                                      trial.holder_samples_ms,
                                      trial.versus_default,
                                      trial.cold_weights,
                                      trial.shared_bytes,
                                      trial.registers,
                                      trial.spill_bytes,
                                      trial.driver});
    }
    for (const WinnerRecord& winner : batch.winners) {
      connection.run(
          sql::set_winner,
          {winner.task, setting.target, setting.device, setting.generator, winner.schedule,
           winner.decisions, winner.default_time.count(), winner.best_time.count(), winner.beaten});
    }
    connection.run(sql::update_job, {batch.job, batch.state, batch.spent.count()});
  });
}

std::vector<WinnerRecord> Store::find_winners(const std::vector<std::string>& tasks) {
  std::vector<WinnerRecord> winners;
  transact([&](Connection& connection) { winners = winners_of(connection, tasks); });
  return winners;
}

}  // namespace tunefarm::db
