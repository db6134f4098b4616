#include "search/explorer.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "support/basics.h"
#include "support/hash.h"

namespace tunefarm::search {

Explorer::Explorer(std::vector<Problem> problems, std::uint64_t seed)
    : problems_(std::move(problems)) {
  for (const Problem& problem : problems_) {
    Front& front = fronts_.emplace_back(Front{Survey(problem, seen_, seed)});
    std::ranges::transform(kStrategies, front.strategies.begin(), [](auto make) { return make(); });
  }
}

std::optional<Candidate> Explorer::default_candidate() const {
  const Point& first = fronts_.front().survey.first();
  return problems_.front().is_valid(first) ? candidate_at(problems_.front(), first) : std::nullopt;
}

void Explorer::observe(const Trial& trial) {
  seen_->insert(content_hash(trial.candidate.recipe));
  if (const std::optional<Placement> placement = place(problems_, trial.candidate)) {
    fronts_[placement->problem].survey.observe(*placement, trial.score);
  }
}

std::int64_t Explorer::timed() const {
  return std::transform_reduce(
      fronts_.begin(), fronts_.end(), std::int64_t{0}, std::plus(),
      [](const Front& front) { return std::ssize(front.survey.scores()); });
}

void Explorer::add_lessons(std::vector<Ranker::Lesson>& lessons) const {
  for (const Front& front : fronts_) {
    lessons.push_back(front.survey.lesson());
  }
}

std::optional<Candidate> Explorer::imitate(const std::string& decisions) {
  const auto [problem, reading] = read_decisions(problems_, decisions);
  Survey& survey = fronts_[problem].survey;
  Point point = survey.first();
  for (std::size_t i = 0; i < point.size(); ++i) {
    point[i] = reading.picks[i].option.value_or(point[i]);
  }
  return survey.take(point);
}

std::optional<Candidate> Explorer::Front::next(const Ranker* ranker) {
  Strategy* in_turn = strategies.front().get();
  for (const std::unique_ptr<Strategy>& strategy : strategies) {
    in_turn = strategy->has_turn(survey, ranker) ? strategy.get() : in_turn;
  }
  std::optional<Candidate> found = in_turn->next(survey, ranker);
  for (const std::unique_ptr<Strategy>& strategy : strategies) {
    if (!found && strategy.get() != in_turn) {
      found = strategy->next(survey, ranker);
    }
  }
  return found;
}

std::optional<Candidate> Explorer::next(const Ranker* ranker) {
  std::optional<Candidate> found;
  for (; !found && !retries_.empty(); retries_.pop_front()) {
    found = std::move(retries_.front());
  }
  for (; !found && !examples_.empty(); examples_.pop_front()) {
    found = imitate(examples_.front());
  }
  // A problem whose best is twice as slow as another's gets a sixteenth of its trials.
  std::multimap<double, Front*> by_turn;
  for (Front& front : fronts_) {
    by_turn.emplace(real(front.survey.effort()) * std::pow(front.survey.promise(), 4), &front);
  }
  for (auto turn = by_turn.begin(); !found && turn != by_turn.end(); ++turn) {
    found = turn->second->next(ranker);
  }
  return found;
}

std::optional<Candidate> Explorer::draw() {
  constexpr int kMostDraws = 256;
  std::vector<double> sizes;
  for (const Problem& problem : problems_) {
    sizes.push_back(std::transform_reduce(
        problem.decisions.begin(), problem.decisions.end(), 1.0, std::multiplies(),
        [](const Decision& decision) { return real(std::ssize(decision.options)); }));
  }
  std::discrete_distribution<std::size_t> pick(sizes.begin(), sizes.end());
  for (int tries = 0; tries < kMostDraws; ++tries) {
    Survey& survey = fronts_[pick(fronts_.front().survey.random())].survey;
    const Point point = survey.any_point();
    std::optional<Candidate> found =
        survey.problem().is_valid(point) ? candidate_at(survey.problem(), point) : std::nullopt;
    if (found && seen_->insert(content_hash(found->recipe)).second) {
      return found;
    }
  }
  return std::nullopt;
}

}  // namespace tunefarm::search
