#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "engine/site/services.h"

namespace tunefarm::engine {

/// A farm for the life of this object. Until it hires a crew, it only answers lookups. Thread-safe.
///
/// A child ends with the thread that started it, so a thread of its own tends the services.
class PrivateFarm {
 public:
  PrivateFarm(const Path& state, const Path& programs);
  PrivateFarm(const PrivateFarm&) = delete;
  PrivateFarm& operator=(const PrivateFarm&) = delete;
  ~PrivateFarm();

  std::string endpoint() const { return "ipc://" + (folder_ / "farm.sock").string(); }

  /// Adds those of `crew` that it lacks.
  void hire(const Crew& crew);

  /// Whether a service kept dying, after which it has none.
  bool has_failed() const { return has_failed_; }

  /// Throws why, if so.
  void check() const;

 private:
  void claim_folder(const Path& runs);
  void keep(const std::stop_token& stop);

  Path folder_;
  Descriptor folder_lock_;
  std::mutex mutex_;  ///< For the next three.
  std::optional<Services> services_;
  Crew hired_;
  bool has_news_ = false;
  std::condition_variable_any news_;
  std::exception_ptr failure_;  ///< Set once, before `has_failed_`.
  std::atomic<bool> has_failed_ = false;
  std::jthread keeper_;
};

}  // namespace tunefarm::engine
