#pragma once

#include "search/strategy.h"

namespace tunefarm::search {

/// Chooses the candidates for one thing that is tuned. That may be several problems, whose
/// candidates race each other, and most come from the one with the fastest so far. It never
/// proposes a recipe twice. Not thread-safe.
class Explorer {
 public:
  /// There must be at least one problem.
  Explorer(std::vector<Problem> problems, std::uint64_t seed);

  /// The first problem's first favourite, or else its first options if those are valid.
  std::optional<Candidate> default_candidate() const;

  /// How many candidates have been proposed or observed.
  std::int64_t effort() const { return std::ssize(*seen_); }

  /// How many have scores, and what those teach. The lessons must not outlive it.
  std::int64_t timed() const;
  void add_lessons(std::vector<Ranker::Lesson>& lessons) const;

  /// Takes a result, also a stored one from before its problem changed. A later one replaces it.
  void observe(const Trial& trial);

  /// Proposes `candidate` next, even though it has been seen.
  void retry(Candidate candidate) { retries_.push_back(std::move(candidate)); }

  /// Starts with the points closest to these decisions, which won elsewhere, in this order.
  void start_from(const std::vector<std::string>& winners) {
    examples_.assign(winners.begin(), winners.end());
  }

  /// Nothing once it finds no untried candidate that could be fast.
  std::optional<Candidate> next(const Ranker* ranker = nullptr);

  /// An untried point of any problem, each as likely as the next.
  std::optional<Candidate> draw();

 private:
  /// The search of one problem.
  struct Front {
    std::optional<Candidate> next(const Ranker* ranker);

    Survey survey;
    std::array<std::unique_ptr<Strategy>, kStrategies.size()> strategies = {};
  };

  std::optional<Candidate> imitate(const std::string& decisions);

  std::vector<Problem> problems_;
  std::shared_ptr<Survey::Seen> seen_ = std::make_shared<Survey::Seen>();
  std::deque<Front> fronts_;
  std::deque<Candidate> retries_;
  std::deque<std::string> examples_;
};

}  // namespace tunefarm::search
