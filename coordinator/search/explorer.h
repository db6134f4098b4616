#pragma once

#include <deque>
#include <map>
#include <optional>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "compiler/space/space.h"
#include "coordinator/search/ranker.h"
#include "coordinator/workload.h"

namespace tunefarm::coordinator {

/// Chooses candidates from one space: first the analytic favourites, and then coordinate descent
/// from the fastest so far, mixed with samples from the whole space. With a Ranker, most candidates
/// are bred under its guidance instead.
class Explorer {
 public:
  /// Hashes of schedules, since several points can give one.
  using Seen = std::set<std::string>;

  /// A point whose estimate is over `reach` times the best is never tried.
  Explorer(Space space, double reach, std::uint64_t seed);

  Candidate first() const { return candidate_at(first_); }

  /// Ignores one from another space.
  void observe(const Observation& observation);

  /// How many of its points have been proposed or observed.
  std::int64_t effort() const { return std::ssize(tried_); }

  /// The best score among them. Until there is one, it is the default's, and worse for each
  /// failure.
  double promise() const;

  std::int64_t timed() const { return std::ssize(scores_); }
  Ranker::Lesson lesson() const { return {&space_, scores_}; }

  /// One that is not in `seen`, and is added to it. Nothing once it finds none that could be fast.
  std::optional<Candidate> next(Seen& seen, const Ranker* ranker);

  /// The same for the point closest to `decisions`, which may be another task's.
  std::optional<Candidate> imitate(const std::string& decisions, Seen& seen) {
    return if_new(space_.overlaid(first_, decisions), seen);
  }
  double likeness(const std::string& decisions) const { return space_.likeness(decisions); }

 private:
  Candidate candidate_at(const Point& point) const;
  std::optional<Candidate> if_new(const Point& point, Seen& seen);
  std::optional<Candidate> next_favourite(Seen& seen);
  std::optional<Candidate> next_neighbour(Seen& seen);
  std::optional<Candidate> next_sample(Seen& seen);
  std::optional<Candidate> next_bred(Seen& seen, const Ranker& ranker);
  std::vector<Point> leaders(std::size_t most) const;
  Point any_point();

  Space space_;
  std::vector<std::size_t> shape_;
  Point first_;
  std::deque<Point> favourites_;
  std::deque<Point> brood_;  ///< The best first.
  double least_cycles_ = 0;
  double most_cycles_ = 0;
  std::mt19937_64 random_;
  std::set<Point> visited_;
  std::set<Point> tried_;
  std::map<Point, double> scores_;
  std::int64_t failures_ = 0;
};

}  // namespace tunefarm::coordinator
