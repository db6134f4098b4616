#include "coordinator/service/writer.h"

#include <thread>

#include "support/log.h"

namespace tunefarm::coordinator {

void Writer::persist(const std::function<void()>& access) {
  for (bool first = true;; first = false) {
    try {
      access();
      condition_.database_is_up = true;
      if (!first) {
        log::info("the database is back");
      }
      return;
    } catch (const db::Unavailable& error) {
      if (condition_.stopping) {
        throw;
      }
      if (first) {
        log::warning("{}; work pauses until it is back", error.what());
      }
      condition_.database_is_up = false;
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
    }
  }
}

db::Standing Writer::admit_job(const db::JobRecord& job) {
  db::Standing stored;
  persist([&] { stored = store_.admit_job(job); });
  return stored;
}

void Writer::begin_opening(std::int64_t job) {
  constexpr std::int64_t kMostTries = 8;
  std::int64_t tries = 0;
  persist([&] { tries = store_.begin_opening(job); });
  if (tries > kMostTries) {
    throw Error("the coordinator stopped {} times while it extracted this job's tasks", kMostTries);
  }
}

std::optional<db::PlanRecord> Writer::find_plan(const std::string& model,
                                                const db::Setting& setting) {
  std::optional<db::PlanRecord> plan;
  persist([&] { plan = store_.find_plan(model, setting); });
  return plan;
}

db::History Writer::open_job(const db::JobRecord& job, const std::vector<db::JobTask>& tasks) {
  db::History history;
  persist([&] { history = store_.open_job(job, tasks); });
  return history;
}

std::map<std::int64_t, std::string> Writer::commit(const std::vector<db::Batch>& batches) {
  std::map<std::int64_t, std::string> refused;
  try {
    persist([&] { store_.commit(batches); });
  } catch (const db::Refused& error) {
    if (batches.size() == 1) {
      log::warning("{}", error.what());
      return {{batches[0].job, error.what()}};
    }
    for (const db::Batch& batch : batches) {  // One job's fault must not be the others'.
      refused.merge(commit({batch}));
    }
  }
  return refused;
}

}  // namespace tunefarm::coordinator
