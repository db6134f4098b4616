#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "support/basics.h"

namespace tunefarm::coordinator {

/// Calibrates the hosts of one device against each other, on one task.
///
/// A score is a ratio from one host, so no host's pace is in it. But all of a task's times are
/// scores times the default's time, which one host took. Each race tells what its own host would
/// have found for that, since it times the holder too.
class Levels {
 public:
  void observe(const std::string& worker, Milliseconds default_time) {
    const std::string host = worker.substr(0, worker.rfind(':'));
    if (by_host_.size() < kMostHosts || by_host_.contains(host)) {
      std::vector<Milliseconds>& times = by_host_[host];
      times.resize(std::min(times.size() + 1, kRaces), default_time);
    }
  }

  /// The default's time on the middle host, or on the faster of two. Nothing until two hosts have
  /// had their races.
  std::optional<Milliseconds> agreed() const {
    std::vector<Milliseconds> levels;
    for (const auto& [host, times] : by_host_) {
      if (times.size() == kRaces) {
        levels.push_back(median(times));
      }
    }
    std::ranges::sort(levels);
    return levels.size() < 2 ? std::nullopt : std::optional(levels[(levels.size() - 1) / 2]);
  }

 private:
  static constexpr std::size_t kMostHosts = 15;
  static constexpr std::size_t kRaces = 3;

  std::map<std::string, std::vector<Milliseconds>> by_host_;
};

}  // namespace tunefarm::coordinator
