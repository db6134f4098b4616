#include "support/timing_lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <atomic>
#include <cerrno>
#include <thread>

#include "support/basics.h"
#include "support/log.h"

namespace tunefarm {
namespace {

using namespace std::chrono_literals;

/// Opens a lock that all users share. Linux refuses O_CREAT on another user's file in /tmp.
Descriptor open_shared(const std::string& path) {
  constexpr int kFlags = O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
  Descriptor created(::open(path.c_str(), kFlags | O_CREAT | O_EXCL, 0444));
  if (!created) {
    return Descriptor(::open(path.c_str(), kFlags));
  }
  ::fchmod(created.get(), 0444);
  return created;
}

}  // namespace

Turn::Turn(const Path& lock, Kind kind, const std::function<bool()>& keep_waiting) {
  if (lock.empty()) {
    return;
  }
  static std::atomic<Clock::time_point> patient_from;
  const auto deadline = Clock::now() + (Clock::now() < patient_from.load() ? 0s : 5s);
  const auto take = [&](const Descriptor& file, int mode) {
    while (::flock(file.get(), mode | LOCK_NB) != 0 && errno == EWOULDBLOCK &&
           Clock::now() < deadline && keep_waiting()) {
      std::this_thread::sleep_for(2ms);
    }
  };
  // Whoever waits holds the gate, so a stream of sharers cannot keep one who times out for ever.
  const Descriptor gate = open_shared(lock.string() + ".gate");
  take(gate, LOCK_EX);
  lock_ = open_shared(lock);
  take(lock_, kind == Kind::alone ? LOCK_EX : LOCK_SH);
  if (Clock::now() >= deadline && deadline >= patient_from.load()) {
    log::warning("another process keeps {}; going on without it, so timings may be noisy",
                 lock.string());
    patient_from = Clock::now() + 60s;
  }
}

}  // namespace tunefarm
