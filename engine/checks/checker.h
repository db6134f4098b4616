#pragma once

#include "engine/site/site.h"

namespace tunefarm::engine {

struct Verdicts {
  struct Case {
    std::string objection = {};  ///< Empty if it is right, and not slower.
    bool is_slower = false;      ///< It is right, and only lost its race.
  };

  std::string where;  ///< "here" or "by a worker". Empty if neither could check.
  std::vector<Case> cases;
  bool disturbed = false;  ///< A race was held without the timing lock.
};

/// Has schedules checked and raced: by a lasting farm's workers if it can, or else on this machine.
class Checker {
 public:
  /// `farm` may be null. It and `site` must outlive this.
  Checker(const Site& site, Connection* farm, std::stop_token stop)
      : site_(site),
        farm_(farm != nullptr && farm->is_lasting() ? &farm->client() : nullptr),
        stop_(std::move(stop)) {}

  Verdicts check(const wire::Check& request) const;

  /// Tells it from one whose verdicts may differ.
  std::string identity() const {
    return farm_ != nullptr ? site_.endpoint() + site_.key().string() : "";
  }

 private:
  std::vector<wire::Result> build_here(const std::vector<wire::Item>& items) const;
  wire::Verdicts check_here(const wire::Check& request) const;
  Command child(const std::string& role, bool limits_memory) const;

  const Site& site_;
  Client* farm_;
  std::stop_token stop_;
};

}  // namespace tunefarm::engine
