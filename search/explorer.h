#pragma once

#include <mutex>

#include "search/strategy.h"

namespace tunefarm::search {

/// Chooses the candidates for one thing that is tuned. That may be several problems, whose
/// candidates race each other, and most come from the one with the fastest so far. It never
/// proposes a recipe twice. Thread-safe.
class Explorer {
 public:
  /// There must be at least one problem. Unless it `learns`, one with no estimate is searched at
  /// random.
  Explorer(std::vector<Problem> problems, std::uint64_t seed, bool learns = true);

  /// The first problem's first favourite, or else its first options if those are valid.
  std::optional<Candidate> default_candidate() const;

  /// How many candidates have been proposed or observed.
  std::int64_t effort() const;

  /// Takes a result, also a stored one from before its problem changed. A later one replaces it.
  void observe(const Trial& trial);

  /// Proposes `candidate` next, even though it has been seen.
  void retry(Candidate candidate);

  /// Starts with the points closest to these decisions, which won elsewhere, in this order, unless
  /// it has met more than its default.
  void start_from(const std::vector<std::string>& winners);

  /// Takes the trials of a like problem, or of another device, before any `next`. They need no
  /// recipes.
  void learn_from(const std::vector<Trial>& trials);

  /// Nothing once it finds no untried candidate that could be fast.
  std::optional<Candidate> next();

  /// An untried point of any problem, each as likely as the next.
  std::optional<Candidate> draw();

 private:
  /// The search of one problem.
  struct Front {
    std::optional<Candidate> next();

    Survey survey;
    std::vector<std::unique_ptr<Strategy>> strategies = {};
  };

  std::optional<Candidate> imitate(const std::string& decisions);

  std::unique_ptr<std::mutex> mutex_ = std::make_unique<std::mutex>();
  std::vector<Problem> problems_;
  std::shared_ptr<Survey::Seen> seen_ = std::make_shared<Survey::Seen>();
  std::deque<Front> fronts_;
  std::deque<Candidate> retries_;
  std::deque<std::string> examples_;
};

}  // namespace tunefarm::search
