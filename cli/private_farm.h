#pragma once

#include <list>
#include <optional>
#include <string>

#include "db/private_server.h"
#include "support/process.h"

namespace tunefarm::cli {

/// A farm for the length of one command: the state folder's PostgreSQL, and a coordinator and
/// workers of its own. They are the same programs that a cluster runs.
class PrivateFarm {
 public:
  /// With no `builders` there is no measure worker either, and the farm only answers lookups.
  /// Otherwise there is one for each of `gpus`, or else one for the CPU.
  PrivateFarm(const Path& state, int builders, const std::vector<int>& gpus);
  PrivateFarm(const PrivateFarm&) = delete;
  PrivateFarm& operator=(const PrivateFarm&) = delete;
  ~PrivateFarm();

  std::string endpoint() const { return "ipc://" + (folder_ / "farm.sock").string(); }

  /// Starts whatever is not running. Call it often. Throws Error if a service keeps dying.
  void tend();

 private:
  struct Service {
    Command command;
    bool needs_database = false;
    std::optional<Process> process = {};
    RestartLimit restarts = {};
  };

  void claim_folder(const Path& runs);
  void add_service(const std::string& program, std::vector<std::string> arguments);

  db::PrivateServer database_;
  Descriptor log_;
  Path folder_;
  Descriptor folder_lock_;
  std::list<Service> services_;
};

/// `given`, or else the default state folder.
Path state_folder(const Path& given);

}  // namespace tunefarm::cli
