#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

#include "support/file.h"

/// How slow work leaves the socket loop, and how its results come back.
namespace tunefarm::coordinator {

using Errand = std::function<void()>;

/// Runs errands in order on a thread of its own. They must not throw.
class Background {
 public:
  /// `name` shows in `top -H`.
  explicit Background(const char* name);
  void post(Errand errand);

  /// Waits for the errand in hand, and runs no more.
  void stop() { thread_ = {}; }

 private:
  void serve(const std::stop_token& token);

  std::mutex mutex_;
  std::condition_variable_any posted_;
  std::deque<Errand> errands_;
  std::jthread thread_{[this](const std::stop_token& token) { serve(token); }};
};

/// Errands from any thread, for a loop that waits on descriptors.
class Inbox {
 public:
  Inbox();

  void post(Errand errand);

  /// Readable while there are errands.
  int descriptor() const { return signal_.get(); }

  std::deque<Errand> take();

 private:
  Descriptor signal_;
  std::mutex mutex_;
  std::deque<Errand> errands_;
};

}  // namespace tunefarm::coordinator
