#include "search/problem.h"

#include <algorithm>
#include <map>

#include "support/basics.h"
#include "support/text.h"

namespace tunefarm::search {
namespace {

using Labels = std::map<std::string, std::string>;

Reading reading_of(const Problem& problem, const Labels& labels) {
  Reading reading;
  std::int64_t kept = 0;
  for (const Decision& decision : problem.decisions) {
    std::optional<std::size_t>& pick = reading.picks.emplace_back();
    if (const auto given = labels.find(decision.name); given != labels.end()) {
      const auto option = std::ranges::find(decision.options, given->second);
      if (option == decision.options.end()) {
        reading.has_lost_option = true;
      } else {
        pick = option - decision.options.begin();
        ++kept;
      }
    }
  }
  const std::int64_t all = std::max(std::ssize(labels), std::ssize(problem.decisions));
  reading.likeness = all == 0 ? 1 : real(kept) / real(all);
  return reading;
}

}  // namespace

std::optional<Candidate> candidate_at(const Problem& problem, const Point& point) {
  std::optional<std::string> recipe = problem.recipe(point);
  if (!recipe) {
    return std::nullopt;
  }
  std::vector<std::string> labels;
  labels.reserve(point.size());
  for (const Decision& decision : problem.decisions) {
    labels.push_back(decision.name + "=" + decision.options[point[labels.size()]]);
  }
  return Candidate{join(labels, " "), std::move(*recipe)};
}

std::pair<std::size_t, Reading> read_decisions(const std::vector<Problem>& problems,
                                               const std::string& decisions) {
  Labels labels;
  for (const std::string& word : split_text(decisions, " ")) {
    const std::size_t equals = word.find('=');
    labels.emplace(word.substr(0, equals), word.substr(equals + 1));
  }
  std::pair<std::size_t, Reading> best(0, reading_of(problems.at(0), labels));
  for (std::size_t next = 1; next < problems.size() && best.second.likeness < 1; ++next) {
    if (Reading other = reading_of(problems[next], labels); other.likeness > best.second.likeness) {
      best = {next, std::move(other)};
    }
  }
  return best;
}

}  // namespace tunefarm::search
