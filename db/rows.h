#pragma once

#include <vector>

#include "db/connection.h"
#include "db/records.h"

/// Every query gives and takes the columns of a winner, or of a plan, in one order.
namespace tunefarm::db {

/// The task's text may follow.
inline std::vector<WinnerRecord> winners_in(const std::vector<Row>& rows) {
  std::vector<WinnerRecord> winners;
  for (const Row& row : rows) {
    winners.push_back({.task = row.fields[0],
                       .setting = {row.fields[1], row.fields[2], row.integer(3)},
                       .schedule = row.fields[4],
                       .decisions = row.fields[5],
                       .default_time = Milliseconds(row.real(6)),
                       .best_time = Milliseconds(row.real(7)),
                       .task_text = row.fields.size() > 10 ? row.fields[10] : "",
                       .searched = row.fields[8] == "t",
                       .imported = row.fields[9] == "t"});
  }
  return winners;
}

/// The first eight, which an export has.
inline Parameters parameters_of(const WinnerRecord& winner) {
  const Setting& setting = winner.setting;
  return {winner.task,
          setting.target,
          setting.device,
          setting.generator,
          winner.schedule,
          winner.decisions,
          winner.default_time.count(),
          winner.best_time.count()};
}

inline std::vector<PlanRecord> plans_in(const std::vector<Row>& rows) {
  std::vector<PlanRecord> plans;
  plans.reserve(rows.size());
  for (const Row& row : rows) {
    plans.push_back({.model = row.fields[0],
                     .target = row.fields[1],
                     .device = row.fields[2],
                     .source = row.fields[3],
                     .text = row.fields[4],
                     .imported = row.fields[5] == "t",
                     .place = row.fields[6]});
  }
  return plans;
}

inline Parameters parameters_of(const PlanRecord& plan) {
  return {plan.model, plan.target, plan.device, plan.source, plan.text};
}

}  // namespace tunefarm::db
