#pragma once

#include "compiler/graph/extract.h"

namespace tunefarm {

/// Two ways to run one part of a function: as the rules have it, and with some of them overruled.
struct Fork {
  /// Of each way, only the calls that the other lacks. Parts that repeat have just their first.
  std::array<Partition, 2> ways = {};

  Sites sites = {};  ///< That give the second way, in all the repeats.
  std::int64_t repeats = 0;
  std::set<std::string> replaced = {};  ///< What the first way's calls write, in all of them.
};

/// Every place where a close call of the rules changes the tasks. Forks whose `replaced` meet
/// cannot both be taken. `between_passes` is as for `extract_tasks`.
std::vector<Fork> forks_of(const Function& function, const std::function<void()>& between_passes);

}  // namespace tunefarm
