#include <algorithm>

#include "search/strategy.h"

namespace tunefarm::search {
namespace {

/// A neighbour whose estimate is within this of its leader's is tried before the others.
constexpr double kLikely = 1.08;
constexpr double kAny = std::numeric_limits<double>::infinity();

/// Coordinate descent: one of the fastest so far, with one decision changed.
class Neighbours final : public Strategy {
 public:
  bool has_turn(const Survey&) const override { return true; }

  std::optional<Candidate> next(Survey& survey) override {
    for (const Point& leader : survey.leaders(3)) {
      std::deque<Point> around = survey.around(leader);
      // The estimate tells good from bad, but not best from good.
      std::ranges::shuffle(around, survey.random());
      for (const double most : {kLikely * survey.estimate(leader), kAny}) {
        for (const Point& point : around) {
          const bool is_due = survey.is_fresh(point) && survey.estimate(point) <= most;
          if (std::optional<Candidate> found = is_due ? survey.take(point) : std::nullopt) {
            return found;
          }
        }
      }
    }
    return std::nullopt;
  }
};

}  // namespace

std::unique_ptr<Strategy> neighbours() {
  return std::make_unique<Neighbours>();
}

}  // namespace tunefarm::search
