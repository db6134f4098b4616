#pragma once

#include <string>

#include "cli/services.h"

namespace tunefarm::cli {

/// A farm for the length of one command. With no crew, it only answers lookups.
class PrivateFarm {
 public:
  PrivateFarm(const Path& state, const Crew& crew);
  PrivateFarm(const PrivateFarm&) = delete;
  PrivateFarm& operator=(const PrivateFarm&) = delete;
  ~PrivateFarm();

  std::string endpoint() const { return "ipc://" + (folder_ / "farm.sock").string(); }

  void tend() { services_.tend(); }

 private:
  void claim_folder(const Path& runs);

  Services services_;
  Path folder_;
  Descriptor folder_lock_;
};

/// `given`, or else the default state folder.
Path state_folder(const Path& given);

}  // namespace tunefarm::cli
