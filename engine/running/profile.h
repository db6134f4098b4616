#pragma once

#include "engine/running/session.h"

namespace tunefarm::engine {

/// One task within the runs of its model.
struct TaskProfile {
  std::string key;
  std::string summary;
  std::int64_t uses = 0;
  Milliseconds time{0};  ///< Of one call, as are the rest.
  double flops = 0;
  std::int64_t bytes = 0;
  bool is_compute_bound = false;
  double roofline_share = 0;  ///< Of the best that this machine is measured to do.

  Milliseconds total_time() const { return real(uses) * time; }
};

/// Where that many runs spend their time, the slowest task first.
std::vector<TaskProfile> profile(const Session& session, std::int64_t runs);

}  // namespace tunefarm::engine
