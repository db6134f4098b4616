#pragma once

#include <deque>
#include <map>
#include <memory>
#include <random>
#include <set>

#include "search/placement.h"
#include "search/ranker.h"

namespace tunefarm::search {

/// What a search knows of one problem. Strategies read it, and take their points through it.
class Survey {
 public:
  /// Hashes of recipes, since several points can give one, also of different problems.
  using Seen = std::set<std::string>;

  /// `problem` must outlive it.
  Survey(const Problem& problem, std::shared_ptr<Seen> seen, std::uint64_t seed);

  const Problem& problem() const { return *problem_; }

  /// The first favourite, or else every decision's first option.
  const Point& first() const { return first_; }

  /// Those that no strategy has taken out yet, best first.
  std::deque<Point>& favourites() { return favourites_; }

  /// How many of its points have been taken or observed.
  std::int64_t effort() const { return std::ssize(tried_); }

  /// Whether it is too early to go by anything but the favourites.
  bool is_opening(const Ranker* ranker) const { return effort() <= (ranker == nullptr ? 5 : 1); }

  const std::map<Point, double>& scores() const { return scores_; }

  /// The fastest so far, in order.
  std::vector<Point> leaders(std::size_t most) const;

  /// The best score. Until there is one, it is 1, and worse for each failure.
  double promise() const;

  /// The problem's, and infinite for a point that is not valid.
  double estimate(const Point& point) const;
  double least_estimate() const { return least_estimate_; }

  std::mt19937_64& random() { return random_; }

  /// It need not be valid.
  Point any_point();

  /// Whether it is valid, within reach, and was never offered to `take`.
  bool is_fresh(const Point& point) const;

  /// Its candidate, if it is fresh and its recipe has not been seen.
  std::optional<Candidate> take(const Point& point);

  /// The same for the first of `points` that has one. It removes those up to there.
  std::optional<Candidate> take_first(std::deque<Point>& points);

  /// A score that is not exactly that point's only teaches.
  void observe(const Placement& placement, std::optional<double> score);
  Ranker::Lesson lesson() const;

 private:
  const Problem* problem_;
  std::shared_ptr<Seen> seen_;
  Point first_;
  std::deque<Point> favourites_;
  double least_estimate_ = 1;
  std::mt19937_64 random_;
  std::set<Point> visited_;
  std::set<Point> tried_;
  std::map<Point, double> scores_;
  std::map<Point, double> hints_;
  std::int64_t failures_ = 0;
};

}  // namespace tunefarm::search
