#include "search/strategy.h"

namespace tunefarm::search {
namespace {

/// The point with that number among all, valid or not.
std::optional<Point> counted_out(const Problem& problem, std::uint64_t number) {
  Point point;
  for (const Decision& decision : problem.decisions) {
    point.push_back(number % decision.options.size());
    number /= decision.options.size();
  }
  return number == 0 ? std::optional(point) : std::nullopt;
}

/// The favourites, and then any point at random. Once new ones are hard to meet, it goes through
/// them in order, and so it misses none.
class Draws final : public Strategy {
 public:
  bool has_turn(const Survey&) const override { return true; }

  std::optional<Candidate> next(Survey& survey) override {
    constexpr int kDraws = 16;
    constexpr int kLongestWalk = 1 << 20;
    const Problem& problem = survey.problem();
    std::optional<Candidate> found = survey.take_first(survey.favourites());
    for (int draw = 0; draw < kDraws && !found; ++draw) {
      found = survey.take(survey.any_point());
    }
    for (int step = 0; step < kLongestWalk && !found; ++step, ++walked_) {
      const auto point =
          problem.numbered ? problem.numbered(walked_) : counted_out(problem, walked_);
      if (!point) {
        break;
      }
      found = survey.take(*point);
    }
    return found;
  }

 private:
  std::int64_t walked_ = 0;
};

}  // namespace

std::unique_ptr<Strategy> draws() {
  return std::make_unique<Draws>();
}

}  // namespace tunefarm::search
