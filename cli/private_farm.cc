#include "cli/private_farm.h"

#include <fcntl.h>
#include <sys/file.h>

#include <cstdlib>

#include "db/connection.h"
#include "support/error.h"
#include "support/hash.h"

namespace tunefarm::cli {

namespace {

namespace fs = std::filesystem;

constexpr std::string_view kFolderPrefix = "farm-";

/// Removes only what a farm puts there, since --state may name a folder with the user's own files.
void remove_run_folder(const Path& folder) {
  std::error_code ignored;
  for (const char* name : {"farm.sock", "farm.sock.lock", "lock"}) {
    fs::remove(folder / name, ignored);
  }
  fs::remove(folder, ignored);
}

}  // namespace

PrivateFarm::PrivateFarm(const Path& state, int builders, const std::vector<int>& gpus)
    : database_(state), log_(open_log(state / "logs/farm.log")) {
  claim_folder(fs::absolute(state) / "run");
  add_service("tunefarm-coordinator", {"--db", database_.url(), "--listen", endpoint()});
  services_.back().needs_database = true;
  for (int builder = 0; builder < builders; ++builder) {
    add_service("tunefarm-builder", {"--farm", endpoint()});
  }
  for (const int gpu : gpus) {
    add_service("tunefarm-measure", {"--farm", endpoint(), "--gpu", std::to_string(gpu)});
  }
  if (builders > 0 && gpus.empty()) {
    add_service("tunefarm-measure", {"--farm", endpoint()});
  }
}

/// Each command keeps its socket in a folder that it holds a lock on. Those that nobody holds were
/// left by a command that was killed.
void PrivateFarm::claim_folder(const Path& runs) {
  make_folder(runs);
  give_to_folder_owner(runs);
  const Descriptor one_at_a_time = open_file(runs / "lock", O_RDONLY | O_CREAT, 0644);
  TEMP_FAILURE_RETRY(::flock(one_at_a_time.get(), LOCK_EX));
  for (const fs::directory_entry& entry : fs::directory_iterator(runs)) {
    const Descriptor lock(::open((entry.path() / "lock").c_str(), O_RDONLY | O_CLOEXEC));
    if (entry.path().filename().native().starts_with(kFolderPrefix) && lock && try_lock(lock)) {
      remove_run_folder(entry);
    }
  }
  folder_ = runs / fmt::format("{}{:x}", kFolderPrefix, random_id());
  make_private_folder(folder_);
  folder_lock_ = open_file(folder_ / "lock", O_RDONLY | O_CREAT);
  try_lock(folder_lock_);
}

void PrivateFarm::add_service(const std::string& program, std::vector<std::string> arguments) {
  services_.emplace_back().command = {own_program().parent_path() / program, std::move(arguments),
                                      log_.get()};
}

PrivateFarm::~PrivateFarm() {
  // Whatever was acknowledged is committed, so nothing is lost however they end. A worker is asked,
  // so that it collects its child.
  for (Service& service : services_) {
    if (service.process) {
      service.process->signal(SIGTERM);
    }
  }
  for (Service& service : services_) {
    if (service.process) {
      service.process->ended(Seconds(2));
    }
  }
  services_.clear();
  remove_run_folder(folder_);
}

void PrivateFarm::tend() {
  database_.tend();
  for (Service& service : services_) {
    if (service.process && service.process->ended()) {
      if (!service.restarts.allow()) {
        throw Error("{} {}:\n{}", service.command.program.filename().string(),
                    service.process->describe_end(), last_lines(log_));
      }
      service.process.reset();
    }
    if (!service.process && (!service.needs_database || db::accepts_connections(database_.url()))) {
      service.process.emplace(service.command);
    }
  }
}

Path state_folder(const Path& given) {
  if (std::error_code ignored; fs::exists(given, ignored) && !fs::is_directory(given, ignored)) {
    throw InputError("--state {} is not a folder", given.string());
  }
  if (!given.empty()) {
    return given;
  }
  if (const char* base = std::getenv("XDG_STATE_HOME"); base != nullptr && base[0] == '/') {
    return Path(base) / "tunefarm";
  }
  if (const char* home = std::getenv("HOME"); home != nullptr && home[0] != '\0') {
    return Path(home) / ".local/state/tunefarm";
  }
  throw InputError(
      "neither XDG_STATE_HOME nor HOME is set; choose a state folder with --state DIR");
}

}  // namespace tunefarm::cli
