#pragma once

#include <deque>
#include <map>
#include <memory>
#include <random>
#include <set>

#include "search/problem.h"

namespace tunefarm::search {

/// What a search knows of one problem. Strategies read it, and take their points through it.
class Survey {
 public:
  /// Hashes of recipes, since several points can give one, also of different problems.
  using Seen = std::set<std::string>;

  using Scores = std::map<Point, std::optional<double>>;  ///< One that failed has none.

  /// `problem` must outlive it.
  Survey(const Problem& problem, std::shared_ptr<Seen> seen, std::uint64_t seed);

  const Problem& problem() const { return *problem_; }

  /// The first favourite, or else every decision's first option.
  const Point& first() const { return first_; }

  /// Those that no strategy has taken out yet, best first.
  std::deque<Point>& favourites() { return favourites_; }

  /// How many of its points have been taken or observed.
  std::int64_t effort() const { return std::ssize(scores_) + std::ssize(pending_); }

  /// Whether it is too early to go by anything but the favourites.
  bool is_opening() const { return effort() <= 5; }

  const Scores& scores() const { return scores_; }

  /// Taken, and not yet observed.
  const std::set<Point>& pending() const { return pending_; }

  /// What other devices, or other sizes, made of its points.
  const std::vector<Scores>& precedents() const { return precedents_; }
  void add_precedent(Scores scores) { precedents_.push_back(std::move(scores)); }

  /// The fastest so far, in order.
  std::vector<Point> leaders(std::size_t most) const;

  /// The best score. Until there is one, it is 1, and worse for each failure.
  double promise() const;

  /// The problem's, which must have one. It is infinite for a point that is not valid.
  double estimate(const Point& point) const;

  std::mt19937_64& random() { return random_; }

  /// It need not be valid.
  Point any_point();

  /// Those that differ from `point` in one decision.
  std::deque<Point> around(const Point& point) const;

  /// Whether it is valid, within reach, and was never offered to `take`.
  bool is_fresh(const Point& point) const;

  /// Its candidate, if it is fresh and its recipe has not been seen.
  std::optional<Candidate> take(const Point& point);

  /// The same for the first of `points` that has one. It removes those up to there.
  std::optional<Candidate> take_first(std::deque<Point>& points);

  void observe(const Point& point, std::optional<double> score);

 private:
  const Problem* problem_;
  std::shared_ptr<Seen> seen_;
  Point first_;
  std::deque<Point> favourites_;
  double least_estimate_ = 1;
  std::mt19937_64 random_;
  std::set<Point> visited_;
  std::set<Point> pending_;
  Scores scores_;
  std::set<std::pair<double, Point>> ranking_;
  std::vector<Scores> precedents_;
};

}  // namespace tunefarm::search
