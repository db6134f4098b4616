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
    least_estimate_ = problem.estimate ? problem.estimate(first_) : 1;
  }
}

std::vector<Point> Survey::leaders(std::size_t most) const {
  std::vector<Point> points;
  std::ranges::copy(ranking_ | std::views::take(most) | std::views::values,
                    std::back_inserter(points));
  return points;
}

double Survey::promise() const {
  return ranking_.empty() ? 1 + real(std::ssize(scores_)) / 8 : ranking_.begin()->first;
}

double Survey::estimate(const Point& point) const {
  return problem_->is_valid(point) ? problem_->estimate(point)
                                   : std::numeric_limits<double>::infinity();
}

Point Survey::any_point() {
  if (problem_->draw) {
    return problem_->draw(random_).value_or(first_);
  }
  Point point(first_.size());
  std::ranges::transform(problem_->decisions, point.begin(),
                         [&](const Decision& one) { return random_() % one.options.size(); });
  return point;
}

std::deque<Point> Survey::around(const Point& point) const {
  std::deque<Point> points;
  for (std::size_t decision = 0; decision < point.size(); ++decision) {
    for (std::size_t option = 0; option < problem_->decisions[decision].options.size(); ++option) {
      if (option != point[decision]) {
        points.emplace_back(point)[decision] = option;
      }
    }
  }
  return points;
}

bool Survey::is_fresh(const Point& point) const {
  return !visited_.contains(point) && problem_->is_valid(point) &&
         (!problem_->estimate || problem_->estimate(point) <= problem_->reach * least_estimate_);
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
  pending_.insert(point);
  return candidate;
}

std::optional<Candidate> Survey::take_first(std::deque<Point>& points) {
  std::optional<Candidate> found;
  for (; !found && !points.empty(); points.pop_front()) {
    found = take(points.front());
  }
  return found;
}

void Survey::observe(const Point& point, std::optional<double> score) {
  visited_.insert(point);
  pending_.erase(point);
  if (const std::optional<double> earlier = std::exchange(scores_[point], score)) {
    ranking_.erase({*earlier, point});
  }
  if (score) {
    ranking_.emplace(*score, point);
  }
}

}  // namespace tunefarm::search
