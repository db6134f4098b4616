#include "coordinator/search/explorer.h"

#include <algorithm>
#include <ranges>

#include "coordinator/search/evolution.h"
#include "support/hash.h"

namespace tunefarm::coordinator {
namespace {

constexpr std::int64_t kFavouritesFirst = 5;

/// A neighbour whose estimate is within this of its leader's is tried before the others.
constexpr double kLikely = 1.08;

}  // namespace

Explorer::Explorer(Space space, double reach, std::uint64_t seed)
    : space_(std::move(space)), shape_(space_.shape()), random_(seed) {
  std::ranges::move(space_.ranked(), std::back_inserter(favourites_));
  first_ = favourites_.front();
  least_cycles_ = space_.cycles(first_);
  most_cycles_ = reach * least_cycles_;
}

Candidate Explorer::candidate_at(const Point& point) const {
  return {0, space_.describe(point), to_text(space_.schedule(point))};
}

void Explorer::observe(const Observation& observation) {
  if (const auto point = space_.parse(observation.candidate.decisions)) {
    tried_.insert(*point);
    scores_.erase(*point);
    if (observation.score) {
      scores_.emplace(*point, *observation.score);
    } else {
      ++failures_;
    }
  }
}

double Explorer::promise() const {
  return scores_.empty() ? 1 + real(failures_) / 8 : std::ranges::min(scores_ | std::views::values);
}

std::optional<Candidate> Explorer::if_new(const Point& point, Seen& seen) try {
  if (space_.cycles(point) > most_cycles_ || !visited_.insert(point).second) {
    return std::nullopt;
  }
  Candidate candidate = candidate_at(point);
  if (!seen.insert(content_hash(candidate.schedule)).second) {
    return std::nullopt;
  }
  tried_.insert(point);
  return candidate;
} catch (const TextError&) {  // Not every way to settle a hand schedule is legal.
  return std::nullopt;
}

std::optional<Candidate> Explorer::next_favourite(Seen& seen) {
  std::optional<Candidate> found;
  for (; !found && !favourites_.empty(); favourites_.pop_front()) {
    found = if_new(favourites_.front(), seen);
  }
  return found;
}

std::vector<Point> Explorer::leaders(std::size_t most) const {
  std::vector<std::pair<Point, double>> fastest(std::min(most, scores_.size()));
  std::ranges::partial_sort_copy(scores_, fastest,
                                 [](const auto& a, const auto& b) { return a.second < b.second; });
  std::vector<Point> points(fastest.size());
  std::ranges::move(fastest | std::views::keys, points.begin());
  return points;
}

Point Explorer::any_point() {
  Point point(shape_.size());
  std::ranges::transform(shape_, point.begin(), [&](std::size_t n) { return random_() % n; });
  return point;
}

std::optional<Candidate> Explorer::next_neighbour(Seen& seen) {
  for (const Point& leader : leaders(3)) {
    std::vector<Point> neighbours;
    for (std::size_t decision = 0; decision < shape_.size(); ++decision) {
      for (std::size_t option = 0; option < shape_[decision]; ++option) {
        neighbours.push_back(leader);
        neighbours.back()[decision] = option;
      }
    }
    // The estimate tells good from bad, but not best from good.
    std::ranges::shuffle(neighbours, random_);
    const double likely = kLikely * space_.cycles(leader);
    std::ranges::stable_partition(neighbours,
                                  [&](const Point& p) { return space_.cycles(p) <= likely; });
    for (const Point& neighbour : neighbours) {
      if (auto found = if_new(neighbour, seen)) {
        return found;
      }
    }
  }
  return std::nullopt;
}

std::optional<Candidate> Explorer::next_sample(Seen& seen) {
  constexpr int kRounds = 32;
  constexpr std::size_t kDraws = 24;
  for (int round = 0; round < kRounds; ++round) {
    std::multimap<double, Point> draws;
    while (draws.size() < kDraws) {
      const Point point = any_point();
      draws.emplace(space_.cycles(point), point);
    }
    for (const Point& point : draws | std::views::values) {
      if (auto found = if_new(point, seen)) {
        return found;
      }
    }
  }
  return std::nullopt;
}

std::optional<Candidate> Explorer::next_bred(Seen& seen, const Ranker& ranker) {
  constexpr std::size_t kFounders = 8;  // Of each kind.
  if (brood_.empty()) {
    std::vector<Point> founders = leaders(kFounders);
    std::ranges::copy(favourites_ | std::views::take(kFounders), std::back_inserter(founders));
    std::generate_n(std::back_inserter(founders), 4 * kFounders, [&] { return any_point(); });
    const auto merits = [&](const std::vector<Point>& points) {
      return ranker.merits(space_, least_cycles_, points);
    };
    const std::size_t size = std::clamp<std::size_t>(effort() / 8, 8, 64);
    for (Point& point : evolve(founders, shape_, merits, random_)) {
      if (brood_.size() < size && !visited_.contains(point) &&
          space_.cycles(point) <= most_cycles_) {
        brood_.push_back(std::move(point));
      }
    }
  }
  std::optional<Candidate> found;
  for (; !found && !brood_.empty(); brood_.pop_front()) {
    found = if_new(brood_.front(), seen);
  }
  return found;
}

std::optional<Candidate> Explorer::next(Seen& seen, const Ranker* ranker) {
  std::optional<Candidate> found;
  if (effort() <= (ranker == nullptr ? kFavouritesFirst : 1)) {
    found = next_favourite(seen);
  } else if (ranker != nullptr && effort() % 4 != 0) {
    found = next_bred(seen, *ranker);
  } else if (effort() % 3 == 0) {
    found = next_sample(seen);
  }
  for (const auto source :
       {&Explorer::next_neighbour, &Explorer::next_favourite, &Explorer::next_sample}) {
    found = found ? std::move(found) : (this->*source)(seen);
  }
  return found;
}

}  // namespace tunefarm::coordinator
