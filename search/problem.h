#pragma once

#include <functional>
#include <limits>
#include <optional>
#include <random>
#include <string>
#include <vector>

namespace tunefarm::search {

/// For each decision of a problem, the number of the option taken.
using Point = std::vector<std::size_t>;

/// No text in it has a space, and no name has a '='.
struct Decision {
  std::string name;
  std::vector<std::string> options;  ///< At least one.
};

/// All that a search sees of what it tunes. Only `decisions` and `recipe` are needed, and only
/// `is_valid` is asked about a point that is not valid.
struct Problem {
  std::vector<Decision> decisions;

  /// What a builder needs to build the point, such as a schedule. Points with the same recipe are
  /// one candidate. Nothing if only this shows that the point is illegal.
  std::function<std::optional<std::string>(const Point&)> recipe;

  /// It is asked often, so it must be quick. So must the estimate.
  std::function<bool(const Point&)> is_valid = [](const Point&) { return true; };

  /// Positive, and lower is faster. It only ranks the points of this problem. Without it, the
  /// search learns one from its trials.
  std::function<double(const Point&)> estimate = {};

  /// A point whose estimate is over this many times the first favourite's is never tried. Without
  /// favourites, it bounds the estimate itself.
  double reach = std::numeric_limits<double>::infinity();

  /// Valid points to try first, best first. It is called once for a search, so it may be slow.
  std::function<std::vector<Point>()> favourites = [] { return std::vector<Point>(); };

  /// For a problem whose valid points are too rare to be met by chance: one at random, and each by
  /// its number from 0. Either gives nothing where it finds none.
  std::function<std::optional<Point>(std::mt19937_64&)> draw = {};
  std::function<std::optional<Point>(std::int64_t)> numbered = {};
};

struct Candidate {
  std::string decisions;  ///< "tile=6x2 unroll=4"
  std::string recipe;
};

/// A candidate's time over the default's. Nothing if it failed.
struct Trial {
  Candidate candidate;
  std::optional<double> score;
};

/// Nothing if the point has no recipe.
std::optional<Candidate> candidate_at(const Problem& problem, const Point& point);

/// What a candidate's decisions say of a problem, which need not be the one that they are from.
struct Reading {
  std::vector<std::optional<std::size_t>> picks;  ///< For each decision, the option that they name.
  bool has_lost_option = false;  ///< One of them is the problem's, but its option is not.
  double likeness = 0;           ///< From 0, to 1 if they are one of its points.
};

/// Of the problem that they are most like, with its place. There must be one.
std::pair<std::size_t, Reading> read_decisions(const std::vector<Problem>& problems,
                                               const std::string& decisions);

}  // namespace tunefarm::search
