#include "coordinator/search/nearest.h"

#include <cmath>
#include <limits>
#include <map>
#include <numeric>

namespace tunefarm::coordinator {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// A text with its whole numbers taken out.
struct Outline {
  std::string words;
  std::vector<double> numbers;
};

Outline outline_of(const std::string& text) {
  Outline outline;
  std::string word;
  for (const char c : text + "\n") {
    if (std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_') {
      word += c;
      continue;
    }
    if (!word.empty() && word.find_first_not_of("0123456789") == std::string::npos) {
      outline.numbers.push_back(std::atof(std::exchange(word, "").c_str()));
    }
    outline.words += std::exchange(word, "") + c;
  }
  return outline;
}

double apart(double a, double b) {
  return std::abs(std::log((a + 1) / (b + 1)));
}

/// Infinite unless they differ only in their numbers.
double distance(const Outline& a, const Outline& b) {
  if (a.words != b.words || a.numbers.size() != b.numbers.size()) {
    return kInfinity;
  }
  return std::transform_reduce(a.numbers.begin(), a.numbers.end(), b.numbers.begin(), 0.0,
                               std::plus(), apart);
}

double distance(const Target& a, const Target& b) {
  if (a.gpu.has_value() != b.gpu.has_value()) {
    return kInfinity;
  }
  return (a.name() == b.name() ? 0 : 4) + apart(a.threads, b.threads);
}

}  // namespace

std::optional<db::WinnerRecord> nearest_of(const std::vector<db::WinnerRecord>& winners,
                                           const std::string& task_text, const Target& target) {
  const Outline wanted = outline_of(task_text);
  std::optional<db::WinnerRecord> nearest;
  double least = kInfinity;
  for (const db::WinnerRecord& winner : winners) {
    const double total = distance(wanted, outline_of(winner.task_text)) +
                         distance(target, parse_target(winner.setting.target));
    if (total < least) {
      least = total;
      nearest = winner;
    }
  }
  return nearest;
}

std::vector<std::string> nearest_winners(const std::vector<db::Kin>& kin,
                                         const std::string& task_text, std::size_t most) {
  const Outline wanted = outline_of(task_text);
  std::multimap<double, std::string> by_distance;
  for (const db::Kin& other : kin) {
    by_distance.emplace(distance(wanted, outline_of(other.text)), other.winner);
  }
  std::vector<std::string> winners;
  for (const auto& [far, winner] : by_distance) {
    if (far < kInfinity && !winner.empty() && winners.size() < most) {
      winners.push_back(winner);
    }
  }
  return winners;
}

}  // namespace tunefarm::coordinator
