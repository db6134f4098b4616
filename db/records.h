#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "support/basics.h"

/// The rows of the database. db/migrations describes their fields.
namespace tunefarm::db {

struct TaskRecord {
  std::string key;
  std::string text;
};

/// Timings rank against each other only within one of these.
struct Setting {
  std::string target;
  std::string device;
  std::int64_t generator = 0;

  bool operator==(const Setting&) const = default;
};

struct JobRecord {
  std::int64_t id = 0;
  std::string name;
  std::string program;
  std::int64_t extraction = 0;
  Setting setting;
  Seconds budget{0};            ///< 0 for no limit.
  std::int64_t max_trials = 0;  ///< 0 for no limit.
  std::int64_t seed = 0;
};

struct TrialRecord {
  std::int64_t id = 0;
  std::int64_t job = 0;
  std::string task;
  std::string schedule;
  std::string decisions;
  bool final = false;
  std::string worker;
  std::string outcome;
  std::string reason = {};
  std::vector<double> samples_ms = {};
  std::vector<double> holder_samples_ms = {};
  std::optional<double> versus_default = {};
  bool cold_weights = false;
  std::optional<std::int64_t> shared_bytes = {};
  std::optional<std::int64_t> registers = {};
  std::optional<std::int64_t> spill_bytes = {};
  std::string driver = {};
};

struct WinnerRecord {
  std::string task;
  Setting setting;
  std::string schedule;
  std::string decisions;
  Milliseconds default_time{0};
  Milliseconds best_time{0};
  std::string beaten = {};  ///< When writing: the stored schedule that this one is known to beat.
};

/// What one job has to commit, all or nothing.
struct Batch {
  std::int64_t job = 0;
  Setting setting;
  std::string state = "running";
  Seconds spent{0};
  std::vector<TrialRecord> trials = {};
  std::vector<WinnerRecord> winners = {};
};

/// What earlier work, by any job, left for a job to go on from.
struct History {
  Seconds spent{0};
  std::vector<TrialRecord> trials;    ///< Oldest first, without their samples.
  std::vector<WinnerRecord> winners;  ///< For its target and device, from any generator.
};

}  // namespace tunefarm::db
