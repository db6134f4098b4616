#include "engine/site/private_farm.h"

#include <fcntl.h>
#include <sys/file.h>

#include "support/error.h"
#include "support/hash.h"

namespace tunefarm::engine {

namespace {

namespace fs = std::filesystem;

constexpr std::string_view kFolderPrefix = "farm-";

/// Removes only what a farm puts there, since a state folder may hold the user's own files.
void remove_run_folder(const Path& folder) {
  std::error_code ignored;
  for (const char* name : {"farm.sock", "farm.sock.lock", "lock"}) {
    fs::remove(folder / name, ignored);
  }
  fs::remove(folder, ignored);
}

}  // namespace

PrivateFarm::PrivateFarm(const Path& state, const Path& programs)
    : services_(std::in_place, fs::absolute(state), programs, "logs/farm.log",
                Configuration(Configuration::usual_file(), "", {}, {{"metrics", "private"}})) {
  claim_folder(fs::absolute(state) / "run");
  services_->add_coordinator({"--listen", endpoint()});
  keeper_ = std::jthread([this](const std::stop_token& stop) { keep(stop); });
}

void PrivateFarm::hire(const Crew& crew) {
  const std::scoped_lock lock(mutex_);
  check();
  Crew lacking{std::max(crew.builders - hired_.builders, 0),
               crew.measures_cpu && !hired_.measures_cpu, crew.gpus};
  std::erase_if(lacking.gpus, [&](int gpu) { return contains(hired_.gpus, gpu); });
  services_->add_workers(lacking, endpoint());
  hired_.builders += lacking.builders;
  hired_.measures_cpu |= lacking.measures_cpu;
  hired_.gpus.insert(hired_.gpus.end(), lacking.gpus.begin(), lacking.gpus.end());
  has_news_ = true;
  news_.notify_one();
}

void PrivateFarm::check() const {
  if (has_failed_) {
    std::rethrow_exception(failure_);
  }
}

void PrivateFarm::keep(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  try {
    while (!stop.stop_requested()) {
      const Seconds rest(services_->tend() ? 0.1 : 0.005);
      news_.wait_for(lock, stop, rest, [&] { return std::exchange(has_news_, false); });
    }
  } catch (const std::exception&) {
    failure_ = std::current_exception();
  }
  services_.reset();
  has_failed_ = failure_ != nullptr;
}

/// Each farm keeps its socket in a folder that it holds a lock on. Those that nobody holds were
/// left by a process that was killed.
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

PrivateFarm::~PrivateFarm() {
  keeper_ = {};
  remove_run_folder(folder_);
}

}  // namespace tunefarm::engine
