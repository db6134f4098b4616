#pragma once

#include <functional>

#include "support/file.h"

namespace tunefarm {

/// The file through which all of a host's tunefarm processes take turns, unless told otherwise.
inline constexpr const char* kDefaultTimingLock = "/tmp/tunefarm-timing.lock";

/// A turn on this host's cores, held until destruction. Any number of processes may build or
/// search at once, while one that times has the cores to itself. Neither kind starves the other.
///
/// The lock only makes timings quieter. So an empty path, a file that cannot be opened, or a holder
/// that stays for over 5 seconds (a stopped process, say) gives a turn without it. After such a
/// holder, this process waits for nobody for a minute.
class Turn {
 public:
  enum class Kind { shared, alone };

  /// Calls `keep_waiting` every few milliseconds while it waits, and stops if that returns false.
  Turn(const Path& lock, Kind kind, const std::function<bool()>& keep_waiting);

 private:
  Descriptor lock_;
};

}  // namespace tunefarm
