#pragma once

#include <string>

#include "support/timing_lock.h"

namespace tunefarm::coordinator {

struct ServiceOptions {
  std::string listen;
  std::string database;
  std::string metrics;
  std::string timing_lock = kDefaultTimingLock;
};

/// Connects a Coordinator to its socket, its database and its search, and runs it until a stop
/// signal. Throws Error if it cannot start. Once started, it waits out any loss of the database.
void serve(const ServiceOptions& options);

}  // namespace tunefarm::coordinator
