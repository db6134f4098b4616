#include "engine/replay/replay.h"

#include <ranges>

#include "search/explorer.h"
#include "support/error.h"

namespace tunefarm::engine {
namespace {

/// It tells which points there are, and nothing of their times. `recording` must outlive it.
search::Problem problem_behind(const Recording& recording) {
  const auto keys = recording.entries | std::views::keys;
  const auto points = std::make_shared<std::vector<search::Point>>(keys.begin(), keys.end());
  return {
      .decisions = recording.decisions,
      .recipe = [&](const search::Point& point) { return recording.entries.at(point).key; },
      .is_valid = [&](const search::Point& point) { return recording.entries.contains(point); },
      .draw = [points](std::mt19937_64& random) { return (*points)[random() % points->size()]; },
      .numbered =
          [points](std::int64_t number) {
            return number < std::ssize(*points) ? std::optional((*points)[number]) : std::nullopt;
          }};
}

std::optional<double> score_of(const Recording::Entry& entry) {
  return entry.time ? std::optional(entry.time->count()) : std::nullopt;
}

std::vector<search::Trial> trials_in(const Recording& recording) {
  const search::Problem problem = problem_behind(recording);
  std::vector<search::Trial> trials;
  for (const auto& [point, entry] : recording.entries) {
    if (std::optional<search::Candidate> candidate = candidate_at(problem, point)) {
      trials.push_back({std::move(*candidate), score_of(entry)});
    }
  }
  return trials;
}

void keep_least(std::optional<Milliseconds>& least, std::optional<Milliseconds> time) {
  least = time && (!least || *time < *least) ? time : least;
}

}  // namespace

Replayed replay(const Path& cache, const ReplaySettings& settings) {
  const Recording recording = read_recording(cache);
  search::Explorer explorer({problem_behind(recording)}, settings.seed, !settings.no_learning);
  for (const Path& other : settings.learn_from) {
    explorer.learn_from(trials_in(read_recording(other)));
  }
  Replayed replayed;
  std::map<std::string, const Recording::Entry*> by_key;
  for (const Recording::Entry& entry : recording.entries | std::views::values) {
    by_key.emplace(entry.key, &entry);
    keep_least(replayed.optimum, entry.time);
  }
  std::deque<search::Trial> under_way;
  for (std::optional<search::Candidate> next;
       std::ssize(replayed.tried) < settings.trials && (next = explorer.next());) {
    const Recording::Entry& entry = replayed.tried.emplace_back(*by_key.at(next->recipe));
    keep_least(replayed.best, entry.time);
    under_way.push_back({std::move(*next), score_of(entry)});
    if (std::ssize(under_way) == settings.under_way) {
      explorer.observe(under_way.front());
      under_way.pop_front();
    }
  }
  return replayed;
}

}  // namespace tunefarm::engine
