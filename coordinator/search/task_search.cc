#include "coordinator/search/task_search.h"

#include <algorithm>
#include <ranges>

#include "support/hash.h"

namespace tunefarm::coordinator {
namespace {

constexpr std::int64_t kFavouritesFirst = 5;

// How far above the best estimate a point may be and still be worth a trial.
constexpr double kLikely = 1.08;
constexpr double kPossible = 1.6;
constexpr double kPossibleOnGpu = 4;  // Its estimate has not been fitted to timings.

}  // namespace

TaskSearch::TaskSearch(const Task& task, const Target& target, std::uint64_t seed)
    : space_(task, target), shape_(space_.shape()), random_(seed) {
  std::ranges::move(space_.ranked(), std::back_inserter(favourites_));
  most_cycles_ = (target.gpu ? kPossibleOnGpu : kPossible) * space_.cycles(favourites_.front());
  default_ = candidate_at(favourites_.front());
  observe({default_, 1.0});
}

Candidate TaskSearch::candidate_at(const Point& point) const {
  return {0, space_.describe(point), to_text(space_.schedule(point))};
}

void TaskSearch::observe(const Observation& observation) {
  seen_.insert(content_hash(observation.candidate.schedule));
  if (const auto point = space_.parse(observation.candidate.decisions)) {
    scores_.erase(*point);
    if (observation.score) {
      scores_.emplace(*point, *observation.score);
    }
  }
}

std::optional<Candidate> TaskSearch::if_new(const Point& point) {
  if (space_.cycles(point) > most_cycles_ || !visited_.insert(point).second) {
    return std::nullopt;
  }
  Candidate candidate = candidate_at(point);
  return seen_.insert(content_hash(candidate.schedule)).second ? std::optional(candidate)
                                                               : std::nullopt;
}

std::optional<Candidate> TaskSearch::next_favourite() {
  std::optional<Candidate> found;
  for (; !found && !favourites_.empty(); favourites_.pop_front()) {
    found = if_new(favourites_.front());
  }
  return found;
}

std::optional<Candidate> TaskSearch::next_neighbour() {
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
      if (auto found = if_new(neighbour)) {
        return found;
      }
    }
  }
  return std::nullopt;
}

std::optional<Candidate> TaskSearch::next_sample() {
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
      if (auto found = if_new(point)) {
        return found;
      }
    }
  }
  return std::nullopt;
}

std::optional<Candidate> TaskSearch::next() {
  if (!retries_.empty()) {
    Candidate candidate = std::move(retries_.back());
    retries_.pop_back();
    return candidate;
  }
  std::optional<Candidate> found;
  if (effort() <= kFavouritesFirst) {
    found = next_favourite();
  } else if (effort() % 3 == 0) {
    found = next_sample();
  }
  for (const auto source :
       {&TaskSearch::next_neighbour, &TaskSearch::next_favourite, &TaskSearch::next_sample}) {
    found = found ? std::move(found) : (this->*source)();
  }
  return found;
}

}  // namespace tunefarm::coordinator
