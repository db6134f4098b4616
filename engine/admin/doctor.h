#pragma once

#include "engine/site/site.h"

namespace tunefarm::engine {

struct Finding {
  std::string text;
  std::string fix = {};  ///< If it has one, it is at least a warning.
  bool has_failed = false;
};

/// Checks this machine, and the farm or the state folder. It reports each check by name as it ends.
void examine(Site& site, const std::function<void(const char*, const Finding&)>& report);

}  // namespace tunefarm::engine
