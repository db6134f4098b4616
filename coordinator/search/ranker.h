#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "compiler/space/space.h"

namespace tunefarm::coordinator {

/// Learns from trials which of a space's points are faster than which. It is an XGBoost model on
/// the traits of their loop nests, so what one task shows carries over to others.
///
/// Its trees only correct the analytic estimate. With nothing to go on, it ranks as that does.
class Ranker {
 public:
  /// The timed points of one space. Only their order counts, so any two lessons mix.
  struct Lesson {
    const Space* space = nullptr;
    std::map<Point, double> scores;  ///< Lower is faster.
    float weight = 1;
  };

  /// Forgets the earlier ones. Throws Error if XGBoost fails.
  void learn(const std::vector<Lesson>& lessons);

  bool has_learned() const { return booster_ != nullptr; }

  /// Higher is faster. A lead of 1 is odds of e to 1. `least_cycles` is the space's best estimate.
  std::vector<float> merits(const Space& space, double least_cycles,
                            const std::vector<Point>& points) const;

 private:
  class Table;
  using Handle = std::shared_ptr<void>;

  /// For each of a space's sketches, by the trait's name.
  using Columns = std::vector<std::map<std::string, unsigned, std::less<>>>;

  Columns columns_;
  unsigned column_count_ = 1;  ///< The first is the estimate.
  Handle booster_;
};

}  // namespace tunefarm::coordinator
