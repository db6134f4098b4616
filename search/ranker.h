#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "search/problem.h"

namespace tunefarm::search {

/// Learns from trials which of a problem's points are faster than which. It is an XGBoost model on
/// their decisions and traits, so what one problem shows carries over to others.
///
/// Its trees only correct the estimate. With nothing to go on, it ranks as that does.
class Ranker {
 public:
  /// The timed points of one problem. Only their order counts, so any two lessons mix.
  struct Lesson {
    const Problem* problem = nullptr;
    std::map<Point, double> scores;  ///< Lower is faster.
    float weight = 1;
  };

  /// Forgets the earlier ones. Throws Error if XGBoost fails.
  void learn(const std::vector<Lesson>& lessons);

  bool has_learned() const { return booster_ != nullptr; }

  /// Higher is faster. A lead of 1 is odds of e to 1. `least_estimate` is the problem's best
  /// estimate.
  std::vector<float> merits(const Problem& problem, double least_estimate,
                            const std::vector<Point>& points) const;

 private:
  class Table;
  using Handle = std::shared_ptr<void>;

  /// By a Topic's part, and then by its name.
  using Columns = std::vector<std::map<std::string, unsigned, std::less<>>>;

  void add_columns(const Lesson& lesson);

  Columns columns_;
  unsigned column_count_ = 1;  ///< The first is the estimate.
  Handle booster_;
};

}  // namespace tunefarm::search
