#include <algorithm>
#include <ranges>

#include "search/speed_model.h"
#include "search/strategy.h"
#include "support/basics.h"

namespace tunefarm::search {
namespace {

constexpr std::int64_t kOpeningDraws = 8;

/// Fresh points, by the gain that a model expects of each.
class Shortlist {
 public:
  Shortlist(Survey& survey, const SpeedModel& model) : survey_(survey), model_(model) {}

  void consider(std::deque<Point> points) {
    constexpr std::size_t kMostAtOnce = 512;
    std::ranges::shuffle(points, survey_.random());
    std::vector<Point> fresh;
    for (Point& point : points) {
      if (fresh.size() < kMostAtOnce && met_.insert(point).second && survey_.is_fresh(point)) {
        fresh.push_back(std::move(point));
      }
    }
    const std::vector<float> gains = model_.expected_gains(fresh);
    for (std::size_t i = 0; i < fresh.size(); ++i) {
      by_gain_.emplace(gains[i], std::move(fresh[i]));
    }
  }

  void consider_around(const std::deque<Point>& centres) {
    std::deque<Point> points;
    for (const Point& centre : centres) {
      std::ranges::move(survey_.around(centre), std::back_inserter(points));
    }
    consider(std::move(points));
  }

  std::deque<Point> best(std::size_t most) const {
    std::deque<Point> points;
    std::ranges::copy(by_gain_ | std::views::take(most) | std::views::values,
                      std::back_inserter(points));
    return points;
  }

 private:
  Survey& survey_;
  const SpeedModel& model_;
  std::set<Point> met_;
  std::multimap<float, Point, std::greater<>> by_gain_;
};

/// Bayesian optimisation: the point that a model of the trials so far expects to gain most. It
/// looks among random points, the leaders' neighbours and those that did well elsewhere, and climbs
/// from the best of those.
class Forecasts final : public Strategy {
 public:
  bool has_turn(const Survey& survey) const override {
    return !survey.precedents().empty() ||
           (survey.effort() >= kOpeningDraws && survey.leaders(2).size() == 2);
  }

  std::optional<Candidate> next(Survey& survey) override {
    if (std::optional<Candidate> found = survey.take_first(chosen_); found || !has_turn(survey)) {
      return found;
    }
    constexpr std::size_t kDraws = 256;
    constexpr int kClimbs = 2;
    SpeedModel& model = model_ ? *model_ : model_.emplace(survey);
    model.learn(survey);
    Shortlist shortlist(survey, model);
    std::deque<Point> drawn(kDraws);
    std::ranges::generate(drawn, [&] { return survey.any_point(); });
    shortlist.consider(std::move(drawn));
    shortlist.consider(model.proven_elsewhere());
    const std::vector<Point> leaders = survey.leaders(3);
    shortlist.consider_around({leaders.begin(), leaders.end()});
    for (int climb = 0; climb < kClimbs; ++climb) {
      shortlist.consider_around(shortlist.best(3));
    }
    // With many under way or done, one more result changes little, so one fit serves for several.
    chosen_ = shortlist.best(1 + survey.pending().size() / 16 + survey.scores().size() / 256);
    return survey.take_first(chosen_);
  }

 private:
  std::optional<SpeedModel> model_;
  std::deque<Point> chosen_;
};

}  // namespace

std::unique_ptr<Strategy> forecasts() {
  return std::make_unique<Forecasts>();
}

}  // namespace tunefarm::search
