#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "support/basics.h"
#include "support/file.h"

namespace tunefarm::cli {

/// Every flag of every command. An empty string or a 0 means that the flag was not given.
struct Options {
  Path model;
  Path file;
  Path output;
  bool json = false;

  std::vector<std::string> dimensions;
  std::string target;
  int threads = 0;
  std::string device;
  Path state;
  std::string farm;
  Path key;

  std::string budget;
  std::int64_t trials = 0;
  std::int64_t seed = 0;
  bool no_learning = false;
  std::string name;
  std::string priority;
  bool detach = false;

  bool strict = false;
  bool no_nearest = false;
  bool queue_missing = false;
  Path schedules;
  Path emit;
  std::vector<std::string> hand_schedules;
  bool ignore_schedule = false;
  bool no_winograd = false;
  std::string precision;
  bool profile = false;
  std::vector<std::string> constants;
  std::vector<Path> intrinsics;
  std::vector<std::string> allowed_intrinsics;
  std::string required_intrinsic;
  std::string task;
  std::string wanted_extension;  ///< No flag: the richest target that the model has a use for.

  std::vector<std::string> inputs;
  std::int64_t runs = 0;
  bool emulate = false;

  std::int64_t job = 0;
  std::string age;
  std::string role;
  bool new_farm = false;
};

/// The values of --dim, by name. Throws InputError.
std::map<std::string, std::string> dims_of(const Options& options);

/// Throws InputError.
Seconds parse_duration(std::string_view flag, const std::string& text);

/// Refuses an -o that a file cannot or should not go to, before any time is spent.
void check_output_path(const Options& options);

}  // namespace tunefarm::cli
