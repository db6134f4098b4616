#pragma once

#include <deque>
#include <map>
#include <optional>
#include <random>
#include <set>
#include <string>

#include "compiler/space/space.h"
#include "coordinator/job_plan.h"

namespace tunefarm::coordinator {

/// Chooses one task's candidates: first the analytic favourites, and then coordinate descent from
/// the fastest so far, mixed with samples from the whole space. It never proposes a schedule twice.
class TaskSearch {
 public:
  TaskSearch(const Task& task, const Target& target, std::uint64_t seed);

  const Candidate& default_candidate() const { return default_; }

  /// How many candidates have been proposed or observed.
  std::int64_t effort() const { return std::ssize(seen_); }

  /// Takes a result, also one from an earlier job. A later one replaces it.
  void observe(const Observation& observation);

  /// Proposes `candidate` next, even though it has been seen.
  void retry(const Candidate& candidate) { retries_.push_back(candidate); }

  /// Its `task` is left to the caller. Nothing once it finds no untried schedule that could be
  /// fast.
  std::optional<Candidate> next();

 private:
  Candidate candidate_at(const Point& point) const;
  std::optional<Candidate> if_new(const Point& point);
  std::optional<Candidate> next_favourite();
  std::optional<Candidate> next_neighbour();
  std::optional<Candidate> next_sample();

  Space space_;
  std::vector<std::size_t> shape_;
  std::deque<Point> favourites_;
  double most_cycles_ = 0;  ///< A point with a higher estimate is never tried.
  Candidate default_;
  std::mt19937_64 random_;
  std::vector<Candidate> retries_;
  std::set<Point> visited_;
  std::set<std::string> seen_;  ///< Hashes of schedules, since several points can give one.
  std::map<Point, double> scores_;
};

}  // namespace tunefarm::coordinator
