#include "coordinator/search/nearest.h"

#include <cmath>
#include <limits>

namespace tunefarm::coordinator {
namespace {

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

double distance(const Target& a, const Target& b) {
  return (a.name() == b.name() ? 0 : 4) + apart(a.threads, b.threads);
}

}  // namespace

std::optional<db::WinnerRecord> nearest_of(const std::vector<db::WinnerRecord>& winners,
                                           const std::string& task_text, const Target& target) {
  const Outline wanted = outline_of(task_text);
  std::optional<db::WinnerRecord> nearest;
  double least = std::numeric_limits<double>::infinity();
  for (const db::WinnerRecord& winner : winners) {
    const Outline found = outline_of(winner.task_text);
    const Target theirs = parse_target(winner.setting.target);
    if (found.words != wanted.words || found.numbers.size() != wanted.numbers.size() ||
        theirs.gpu.has_value() != target.gpu.has_value()) {
      continue;
    }
    double total = distance(target, theirs);
    for (std::size_t i = 0; i < wanted.numbers.size(); ++i) {
      total += apart(wanted.numbers[i], found.numbers[i]);
    }
    if (total < least) {
      least = total;
      nearest = winner;
    }
  }
  return nearest;
}

}  // namespace tunefarm::coordinator
