#include <algorithm>

#include "search/strategy.h"

namespace tunefarm::search {
namespace {

/// A neighbour whose estimate is within this of its leader's is tried before the others.
constexpr double kLikely = 1.08;

/// Coordinate descent: one of the fastest so far, with one decision changed.
class Neighbours final : public Strategy {
 public:
  bool has_turn(const Survey&, const Ranker*) const override { return true; }

  std::optional<Candidate> next(Survey& survey, const Ranker*) override {
    const std::vector<Decision>& decisions = survey.problem().decisions;
    for (const Point& leader : survey.leaders(3)) {
      std::deque<Point> around;
      for (std::size_t decision = 0; decision < decisions.size(); ++decision) {
        for (std::size_t option = 0; option < decisions[decision].options.size(); ++option) {
          around.emplace_back(leader)[decision] = option;
        }
      }
      // The estimate tells good from bad, but not best from good.
      std::ranges::shuffle(around, survey.random());
      const double likely = kLikely * survey.estimate(leader);
      std::ranges::stable_partition(
          around, [&](const Point& point) { return survey.estimate(point) <= likely; });
      if (std::optional<Candidate> found = survey.take_first(around)) {
        return found;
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
