#include "search/survey.h"

#include <algorithm>
#include <ranges>

#include "support/basics.h"
#include "support/hash.h"

namespace tunefarm::search {

Survey::Survey(const Problem& problem, std::shared_ptr<Seen> seen, std::uint64_t seed)
    : problem_(&problem), seen_(std::move(seen)), first_(problem.decisions.size()), random_(seed) {
  std::ranges::move(problem.favourites(), std::back_inserter(favourites_));
  if (!favourites_.empty()) {
    first_ = favourites_.front();
    least_estimate_ = problem.estimate(first_);
  }
}

std::vector<Point> Survey::leaders(std::size_t most) const {
  std::vector<std::pair<Point, double>> fastest(std::min(most, scores_.size()));
  std::ranges::partial_sort_copy(scores_, fastest,
                                 [](const auto& a, const auto& b) { return a.second < b.second; });
  std::vector<Point> points(fastest.size());
  std::ranges::move(fastest | std::views::keys, points.begin());
  return points;
}

double Survey::promise() const {
  return scores_.empty() ? 1 + real(failures_) / 8 : std::ranges::min(scores_ | std::views::values);
}

double Survey::estimate(const Point& point) const {
  return problem_->is_valid(point) ? problem_->estimate(point)
                                   : std::numeric_limits<double>::infinity();
}

Point Survey::any_point() {
  Point point(first_.size());
  std::ranges::transform(problem_->decisions, point.begin(),
                         [&](const Decision& one) { return random_() % one.options.size(); });
  return point;
}

bool Survey::is_fresh(const Point& point) const {
  return !visited_.contains(point) && problem_->is_valid(point) &&
         problem_->estimate(point) <= problem_->reach * least_estimate_;
}

std::optional<Candidate> Survey::take(const Point& point) {
  if (!is_fresh(point)) {
    return std::nullopt;
  }
  visited_.insert(point);
  std::optional<Candidate> candidate = candidate_at(*problem_, point);
  if (!candidate || !seen_->insert(content_hash(candidate->recipe)).second) {
    return std::nullopt;
  }
  tried_.insert(point);
  return candidate;
}

std::optional<Candidate> Survey::take_first(std::deque<Point>& points) {
  std::optional<Candidate> found;
  for (; !found && !points.empty(); points.pop_front()) {
    found = take(points.front());
  }
  return found;
}

void Survey::observe(const Placement& placement, std::optional<double> score) {
  std::map<Point, double>& known = placement.is_exact ? scores_ : hints_;
  known.erase(placement.point);
  if (score) {
    known.emplace(placement.point, *score);
  }
  if (placement.is_exact) {
    tried_.insert(placement.point);
    failures_ += score ? 0 : 1;
  }
}

Ranker::Lesson Survey::lesson() const {
  Ranker::Lesson lesson{problem_, scores_};
  lesson.scores.insert(hints_.begin(), hints_.end());
  return lesson;
}

}  // namespace tunefarm::search
