#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "support/basics.h"
#include "support/file.h"

/// The commands of the `tunefarm` program. Each prints its result, or throws.
namespace tunefarm::cli {

/// Every flag of every command. An empty string or a 0 means that the flag was not given.
struct Options {
  Path model;
  Path output;
  bool json = false;

  std::vector<std::string> dimensions;
  std::string target;
  int threads = 0;
  std::string device;
  Path state;
  std::string farm;

  std::string budget;
  std::int64_t trials = 0;
  std::int64_t seed = 0;

  bool strict = false;
  Path emit;
  std::vector<std::string> hand_schedules;

  std::vector<std::string> inputs;
  std::int64_t runs = 0;
  bool emulate = false;
};

void tune(const Options& options);
void compile(const Options& options);
void tasks(const Options& options);
void best(const Options& options);
void run(const Options& options);
void bench(const Options& options);
void operators(const Options& options);
void gpus(const Options& options);
void release(const Options& options);

}  // namespace tunefarm::cli
