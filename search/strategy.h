#pragma once

#include <array>
#include <memory>

#include "search/survey.h"

namespace tunefarm::search {

/// One way to choose the next point. Each Survey has its own. `ranker` is null until one has
/// learned.
class Strategy {
 public:
  virtual ~Strategy() = default;

  /// Whether it wants to choose the next candidate.
  virtual bool has_turn(const Survey& survey, const Ranker* ranker) const = 0;

  /// What `survey.take` gives for its point. Nothing if it finds none that is new.
  virtual std::optional<Candidate> next(Survey& survey, const Ranker* ranker) = 0;
};

/// Each is a file in strategies/.
std::unique_ptr<Strategy> neighbours();
std::unique_ptr<Strategy> favourites();
std::unique_ptr<Strategy> samples();
std::unique_ptr<Strategy> breeding();

/// The last that wants a turn gets it. If it finds nothing, the others stand in, in this order.
inline constexpr std::array kStrategies{neighbours, favourites, samples, breeding};

}  // namespace tunefarm::search
