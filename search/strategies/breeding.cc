#include <algorithm>
#include <cmath>
#include <ranges>

#include "search/strategy.h"

namespace tunefarm::search {
namespace {

constexpr int kGenerations = 4;
constexpr int kChildren = 80;
constexpr std::size_t kParents = 24;

/// Added to each merit, so that one wave's candidates are not all alike.
constexpr float kLuck = 0.1;

struct Member {
  Point point;
  float merit = 0;
};

/// `population` is sorted, best first.
Point child_of(const std::vector<Member>& population, const std::vector<std::size_t>& shape,
               std::mt19937_64& random) {
  const auto parent = [&]() -> const Point& {
    const std::size_t fit = std::min(kParents, population.size());
    return population[std::min(random() % fit, random() % fit)].point;
  };
  Point child = parent();
  if (random() % 3 == 0) {
    std::ranges::transform(child, parent(), child.begin(), [&](std::size_t own, std::size_t other) {
      return random() % 2 == 0 ? own : other;
    });
  }
  // A decision with many options changes more often, though not in proportion.
  std::vector<double> odds(shape.size());
  std::ranges::transform(shape, odds.begin(), [](std::size_t n) { return std::sqrt(n - 1); });
  std::discrete_distribution<std::size_t> pick(odds.begin(), odds.end());
  do {
    const std::size_t decision = pick(random);
    child[decision] = (child[decision] + 1 + random() % (shape[decision] - 1)) % shape[decision];
  } while (random() % 3 == 0);
  return child;
}

std::vector<Point> founders_in(Survey& survey) {
  constexpr std::size_t kFounders = 8;  // Of each kind.
  std::vector<Point> founders = survey.leaders(kFounders);
  std::ranges::copy(survey.favourites() | std::views::take(kFounders),
                    std::back_inserter(founders));
  std::generate_n(std::back_inserter(founders), 4 * kFounders, [&] { return survey.any_point(); });
  return founders;
}

/// Crosses and mutates those of most merit. Returns every valid point that it met, best first.
std::vector<Member> evolve(Survey& survey, const Ranker& ranker) {
  const Problem& problem = survey.problem();
  std::vector<Member> population;
  std::set<Point> met;
  const auto admit = [&](std::vector<Point> points) {
    std::erase_if(points, [&](const Point& point) {
      return !met.insert(point).second || !problem.is_valid(point);
    });
    const std::vector<float> merits = ranker.merits(problem, survey.least_estimate(), points);
    std::extreme_value_distribution<float> luck(0, kLuck);
    for (std::size_t i = 0; i < points.size(); ++i) {
      population.push_back({std::move(points[i]), merits[i] + luck(survey.random())});
    }
    std::ranges::sort(population, std::greater(), &Member::merit);
  };
  admit(founders_in(survey));
  std::vector<std::size_t> shape(problem.decisions.size());
  std::ranges::transform(problem.decisions, shape.begin(),
                         [](const Decision& decision) { return decision.options.size(); });
  if (population.empty() || std::ranges::all_of(shape, [](std::size_t n) { return n == 1; })) {
    return population;
  }
  for (int generation = 0; generation < kGenerations; ++generation) {
    std::vector<Point> children(kChildren);
    std::ranges::generate(children, [&] { return child_of(population, shape, survey.random()); });
    admit(std::move(children));
  }
  return population;
}

/// A few generations from the leaders, the favourites and random points, under a Ranker's guidance.
class Breeding final : public Strategy {
 public:
  bool has_turn(const Survey& survey, const Ranker* ranker) const override {
    return ranker != nullptr && !survey.is_opening(ranker) && survey.effort() % 4 != 0;
  }

  std::optional<Candidate> next(Survey& survey, const Ranker* ranker) override {
    if (!has_turn(survey, ranker)) {
      return std::nullopt;  // It is too slow to stand in for others.
    }
    if (brood_.empty()) {
      const std::size_t size = std::clamp<std::size_t>(survey.effort() / 8, 8, 64);
      for (Member& member : evolve(survey, *ranker)) {
        if (brood_.size() < size && survey.is_fresh(member.point)) {
          brood_.push_back(std::move(member.point));
        }
      }
    }
    return survey.take_first(brood_);
  }

 private:
  std::deque<Point> brood_;  ///< The best first.
};

}  // namespace

std::unique_ptr<Strategy> breeding() {
  return std::make_unique<Breeding>();
}

}  // namespace tunefarm::search
