#include <ranges>

#include "search/strategy.h"

namespace tunefarm::search {
namespace {

/// The best by the estimate of a few points from anywhere.
class Samples final : public Strategy {
 public:
  bool has_turn(const Survey& survey) const override {
    return !survey.is_opening() && survey.effort() % 3 == 0;
  }

  std::optional<Candidate> next(Survey& survey) override {
    constexpr int kRounds = 32;
    constexpr std::size_t kDraws = 24;
    for (int round = 0; round < kRounds; ++round) {
      std::multimap<double, Point> draws;
      while (draws.size() < kDraws) {
        const Point point = survey.any_point();
        draws.emplace(survey.estimate(point), point);
      }
      for (const Point& point : draws | std::views::values) {
        if (std::optional<Candidate> found = survey.take(point)) {
          return found;
        }
      }
    }
    return std::nullopt;
  }
};

}  // namespace

std::unique_ptr<Strategy> samples() {
  return std::make_unique<Samples>();
}

}  // namespace tunefarm::search
