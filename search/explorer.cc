#include "search/explorer.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "search/placement.h"
#include "support/basics.h"
#include "support/hash.h"

namespace tunefarm::search {
namespace {

/// `point`, but with the options that `reading` names.
Point point_from(const Reading& reading, Point point) {
  for (std::size_t i = 0; i < point.size(); ++i) {
    point[i] = reading.picks[i].value_or(point[i]);
  }
  return point;
}

}  // namespace

Explorer::Explorer(std::vector<Problem> problems, std::uint64_t seed, bool learns)
    : problems_(std::move(problems)) {
  for (const Problem& problem : problems_) {
    Front& front = fronts_.emplace_back(Front{Survey(problem, seen_, seed)});
    for (const auto make : strategies_for(problem, learns)) {
      front.strategies.push_back(make());
    }
  }
}

std::optional<Candidate> Explorer::default_candidate() const {
  const Point& first = fronts_.front().survey.first();
  return problems_.front().is_valid(first) ? candidate_at(problems_.front(), first) : std::nullopt;
}

std::int64_t Explorer::effort() const {
  const std::scoped_lock lock(*mutex_);
  return std::ssize(*seen_);
}

void Explorer::observe(const Trial& trial) {
  const std::scoped_lock lock(*mutex_);
  seen_->insert(content_hash(trial.candidate.recipe));
  if (const std::optional<Placement> placement = place(problems_, trial.candidate)) {
    fronts_[placement->problem].survey.observe(placement->point, trial.score);
  }
}

void Explorer::retry(Candidate candidate) {
  const std::scoped_lock lock(*mutex_);
  retries_.push_back(std::move(candidate));
}

void Explorer::start_from(const std::vector<std::string>& winners) {
  const std::scoped_lock lock(*mutex_);
  const auto add = [](std::int64_t sum, const Front& front) { return sum + front.survey.effort(); };
  if (std::accumulate(fronts_.begin(), fronts_.end(), std::int64_t{0}, add) <= 1) {
    examples_.assign(winners.begin(), winners.end());
  }
}

void Explorer::learn_from(const std::vector<Trial>& trials) {
  const std::scoped_lock lock(*mutex_);
  std::map<std::size_t, Survey::Scores> by_problem;
  for (const auto& [candidate, score] : trials) {
    const auto [problem, reading] = read_decisions(problems_, candidate.decisions);
    if (reading.likeness > 0 && !reading.has_lost_option) {
      by_problem[problem][point_from(reading, fronts_[problem].survey.first())] = score;
    }
  }
  for (auto& [problem, scores] : by_problem) {
    fronts_[problem].survey.add_precedent(std::move(scores));
  }
}

std::optional<Candidate> Explorer::imitate(const std::string& decisions) {
  const auto [problem, reading] = read_decisions(problems_, decisions);
  Survey& survey = fronts_[problem].survey;
  return survey.take(point_from(reading, survey.first()));
}

std::optional<Candidate> Explorer::Front::next() {
  Strategy* in_turn = strategies.front().get();
  for (const std::unique_ptr<Strategy>& strategy : strategies) {
    in_turn = strategy->has_turn(survey) ? strategy.get() : in_turn;
  }
  std::optional<Candidate> found = in_turn->next(survey);
  for (const std::unique_ptr<Strategy>& strategy : strategies) {
    if (!found && strategy.get() != in_turn) {
      found = strategy->next(survey);
    }
  }
  return found;
}

std::optional<Candidate> Explorer::next() {
  const std::scoped_lock lock(*mutex_);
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
    found = turn->second->next();
  }
  return found;
}

std::optional<Candidate> Explorer::draw() {
  constexpr int kMostDraws = 256;
  const std::scoped_lock lock(*mutex_);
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
