#include "search/tutor.h"

#include <ranges>

namespace tunefarm::search {
namespace {

/// Of a trial of its kin, beside one of the job's own.
constexpr float kKinWeight = 0.4;

constexpr std::int64_t kFewestNewTrials = 12;

}  // namespace

void Tutor::study(std::vector<Problem> problems, const std::vector<Trial>& trials) {
  const std::size_t first = from_kin_.size();
  for (const Problem& problem : kin_.emplace_back(std::move(problems))) {
    from_kin_.push_back({&problem, {}, kKinWeight});
  }
  for (const auto& [candidate, score] : trials) {
    if (const std::optional<Placement> at = place(kin_.back(), candidate); at && score) {
      std::map<Point, double>& scores = from_kin_[first + at->problem].scores;
      if (at->is_exact || !scores.contains(at->point)) {
        scores[at->point] = *score;
      }
    }
  }
}

const Ranker* Tutor::ranker_for(const std::vector<std::shared_ptr<Explorer>>& searches) {
  std::int64_t timed = 0;
  auto taken_on =
      searches | std::views::filter([](const auto& search) { return search != nullptr; });
  for (const auto& search : taken_on) {
    timed += search->timed();
  }
  if (timed >= due_at_) {
    due_at_ = timed + std::max(kFewestNewTrials, timed / 4);
    std::vector<Ranker::Lesson> lessons = from_kin_;
    for (const auto& search : taken_on) {
      search->add_lessons(lessons);
    }
    ranker_.learn(lessons);
  }
  return ranker_.has_learned() ? &ranker_ : nullptr;
}

}  // namespace tunefarm::search
