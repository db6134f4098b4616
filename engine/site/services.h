#pragma once

#include <list>
#include <optional>
#include <string>
#include <vector>

#include "db/private_server.h"
#include "support/process.h"
#include "support/settings.h"

namespace tunefarm::engine {

/// Which workers to run on this machine.
struct Crew {
  int builders = 0;
  bool measures_cpu = false;
  std::vector<int> gpus = {};
};

/// The state folder's PostgreSQL, a coordinator and workers, as children of this process. They are
/// the same programs that a cluster runs.
class Services {
 public:
  /// They write to `log`, a file in the state folder, or else to our standard error. They get what
  /// `told` says of how to work, but not of where.
  Services(const Path& state, const Path& programs, const std::optional<Path>& log,
           Configuration told);
  Services(const Services&) = delete;
  Services& operator=(const Services&) = delete;
  ~Services() { stop(SIGINT); }

  void add_coordinator(std::vector<std::string> flags);
  void add_workers(const Crew& crew, const std::string& endpoint);

  /// Starts whatever is not running, and logs what has died. Call it often. Returns whether all
  /// are running. Throws Error if a service keeps dying.
  bool tend();

  /// From now on, a worker that keeps dying is only tried less often, since others can do its work.
  /// One that refuses its settings at its first start is still an error.
  void spare_workers() { spares_workers_ = true; }

  /// Signals the workers, and then the coordinator. Whatever was acknowledged is committed, so
  /// nothing is lost however they end.
  void stop(int signal);

 private:
  struct Service {
    Command command;
    bool is_coordinator = false;
    std::optional<Process> process = {};
    RestartLimit restarts = {};
    std::optional<Clock::time_point> next_start = {};  ///< Once it has died.
  };

  void add(const std::string& role, std::vector<std::string> flags);
  void bury(Service& service) const;
  void warn(const std::string& message) const;

  Path programs_;
  Configuration told_;
  db::PrivateServer database_;
  Descriptor log_;
  std::list<Service> services_;
  bool spares_workers_ = false;
};

}  // namespace tunefarm::engine
