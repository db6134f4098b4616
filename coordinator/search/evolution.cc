#include "coordinator/search/evolution.h"

#include <algorithm>
#include <cmath>
#include <set>

namespace tunefarm::coordinator {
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

}  // namespace

std::vector<Point> evolve(const std::vector<Point>& founders, const std::vector<std::size_t>& shape,
                          const Merits& merits, std::mt19937_64& random) {
  if (founders.empty() || std::ranges::all_of(shape, [](std::size_t n) { return n == 1; })) {
    return founders;
  }
  std::vector<Member> population;
  std::set<Point> met;
  const auto admit = [&](std::vector<Point> points) {
    std::erase_if(points, [&](const Point& point) { return !met.insert(point).second; });
    const std::vector<float> judged = merits(points);
    std::extreme_value_distribution<float> luck(0, kLuck);
    for (std::size_t i = 0; i < points.size(); ++i) {
      population.push_back({std::move(points[i]), judged[i] + luck(random)});
    }
    std::ranges::sort(population, std::greater(), &Member::merit);
  };
  admit(founders);
  for (int generation = 0; generation < kGenerations; ++generation) {
    std::vector<Point> children(kChildren);
    std::ranges::generate(children, [&] { return child_of(population, shape, random); });
    admit(std::move(children));
  }
  std::vector<Point> ranked(population.size());
  std::ranges::transform(population, ranked.begin(), &Member::point);
  return ranked;
}

}  // namespace tunefarm::coordinator
