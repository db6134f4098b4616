#pragma once

#include <map>
#include <set>
#include <string>

namespace tunefarm {

/// For each kind of decision, some stages.
using Sites = std::map<std::string, std::set<std::string>>;

/// The close calls of one extraction. A rule that may well be wrong at some stage asks here, so
/// that a job can time the other answer too, and overrule it.
class Rulings {
 public:
  explicit Rulings(Sites overruled = {}) : overruled_(std::move(overruled)) {}

  bool decide(const std::string& kind, const std::string& stage, bool by_rule) {
    asked_[kind].insert(stage);
    return by_rule != overruled_[kind].contains(stage);
  }

  const Sites& asked() const { return asked_; }

 private:
  Sites overruled_;
  Sites asked_;
};

}  // namespace tunefarm
