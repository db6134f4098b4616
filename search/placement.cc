#include "search/placement.h"

namespace tunefarm::search {
namespace {

/// Of the points that a stored candidate may be. A recipe takes long to make.
constexpr int kMostGuesses = 256;

/// Counts through the options of the decisions that `reading` leaves open, until it is back at
/// `start`.
bool advance(Point& point, const Point& start, const Problem& problem, const Reading& reading) {
  for (std::size_t i = 0; i < point.size(); ++i) {
    if (!reading.picks[i]) {
      point[i] = (point[i] + 1) % problem.decisions[i].options.size();
      if (point[i] != start[i]) {
        return true;
      }
    }
  }
  return false;
}

}  // namespace

std::optional<Placement> place(const std::vector<Problem>& problems, const Candidate& candidate) {
  const auto [number, reading] = read_decisions(problems, candidate.decisions);
  const Problem& problem = problems[number];
  if (reading.likeness == 0) {
    return std::nullopt;
  }
  Point start;
  for (const std::optional<std::size_t>& pick : reading.picks) {
    start.push_back(pick.value_or(0));
  }
  Point point = start;
  int guesses = 0;
  do {
    if (problem.is_valid(point) &&
        (reading.likeness == 1 || problem.recipe(point) == candidate.recipe)) {
      return Placement{number, point};
    }
  } while (++guesses < kMostGuesses && advance(point, start, problem, reading));
  return std::nullopt;
}

}  // namespace tunefarm::search
