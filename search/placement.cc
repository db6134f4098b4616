#include "search/placement.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "support/text.h"

namespace tunefarm::search {
namespace {

/// Of the points that a stored candidate may be. A recipe takes long to make.
constexpr int kMostGuesses = 256;

/// 6 and 2, of "6x2".
std::vector<double> numbers_in(std::string label) {
  std::ranges::replace_if(label, [](char c) { return (c < '0' || c > '9') && c != '.'; }, ' ');
  std::vector<double> numbers;
  for (const std::string& digits : split_text(label, " ")) {
    numbers.push_back(std::strtod(digits.c_str(), nullptr));
  }
  return numbers;
}

/// By the ratios of their numbers. A word is near to no other.
std::optional<std::size_t> nearest_option(const Decision& decision, const std::string& label) {
  const std::vector<double> wanted = numbers_in(label);
  std::optional<std::size_t> nearest;
  double least = std::numeric_limits<double>::infinity();
  for (std::size_t option = 0; option < decision.options.size(); ++option) {
    const std::vector<double> offered = numbers_in(decision.options[option]);
    if (wanted.empty() || offered.size() != wanted.size()) {
      continue;
    }
    const double distance = std::transform_reduce(
        wanted.begin(), wanted.end(), offered.begin(), 0.0, std::plus(),
        [](double a, double b) { return std::abs(std::log((a + 1) / (b + 1))); });
    if (distance < least) {
      least = distance;
      nearest = option;
    }
  }
  return nearest;
}

/// Counts through the options of the decisions that `reading` leaves open, until it is back at
/// `start`.
bool advance(Point& point, const Point& start, const Problem& problem, const Reading& reading) {
  for (std::size_t i = 0; i < point.size(); ++i) {
    if (!reading.picks[i].option) {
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
  Point nearest;
  bool is_near = !reading.has_strangers;
  for (const auto& [label, given] : reading.picks) {
    const std::optional<std::size_t> option =
        given || !label ? given : nearest_option(problem.decisions[nearest.size()], *label);
    is_near &= option || !label;
    nearest.push_back(option.value_or(0));
  }
  std::optional<Placement> found;
  Point point = nearest;
  int guesses = 0;
  do {
    if (problem.is_valid(point)) {
      if (reading.likeness == 1 || problem.recipe(point) == candidate.recipe) {
        return Placement{number, point};
      }
      found = found || !is_near ? found : Placement{number, point, false};
    }
  } while (++guesses < kMostGuesses && advance(point, nearest, problem, reading));
  return found;
}

}  // namespace tunefarm::search
