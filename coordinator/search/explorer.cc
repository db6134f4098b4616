#include "coordinator/search/explorer.h"

#include <algorithm>
#include <ranges>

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
  most_cycles_ = reach * space_.cycles(favourites_.front());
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
    }
  }
}

std::optional<double> Explorer::best_score() const {
  return scores_.empty() ? std::nullopt
                         : std::optional(std::ranges::min(scores_ | std::views::values));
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

std::optional<Candidate> Explorer::next_neighbour(Seen& seen) {
  constexpr std::size_t kLeaders = 3;
  std::vector<std::pair<Point, double>> leaders(std::min(kLeaders, scores_.size()));
  std::ranges::partial_sort_copy(scores_, leaders,
                                 [](const auto& a, const auto& b) { return a.second < b.second; });
  for (const Point& leader : leaders | std::views::keys) {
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
      Point point;
      for (const std::size_t options : shape_) {
        point.push_back(random_() % options);
      }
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

std::optional<Candidate> Explorer::next(Seen& seen) {
  std::optional<Candidate> found;
  if (effort() <= kFavouritesFirst) {
    found = next_favourite(seen);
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
