#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <tuple>

#include "db/records.h"

namespace tunefarm::coordinator {

/// One `Thing` for each task and setting, which lives as long as some job holds it. This is how
/// jobs that run at the same time share a task. Thread-safe.
template <typename Thing>
class Commons {
 public:
  /// The one that another job holds, or else a new one made from `arguments`.
  template <typename... Arguments>
  std::shared_ptr<Thing> join(const std::string& task, const db::Setting& setting,
                              Arguments&&... arguments) {
    const std::scoped_lock lock(mutex_);
    if (things_.size() > 2 * alive_) {
      std::erase_if(things_, [](const auto& entry) { return entry.second.expired(); });
      alive_ = things_.size();
    }
    std::weak_ptr<Thing>& slot = things_[{task, setting.target, setting.device}];
    std::shared_ptr<Thing> thing = slot.lock();
    if (!thing) {
      slot = thing = std::make_shared<Thing>(std::forward<Arguments>(arguments)...);
    }
    return thing;
  }

 private:
  std::mutex mutex_;
  std::map<std::tuple<std::string, std::string, std::string>, std::weak_ptr<Thing>> things_;
  std::size_t alive_ = 0;  ///< At the last sweep.
};

}  // namespace tunefarm::coordinator
