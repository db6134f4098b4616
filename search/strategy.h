#pragma once

#include <memory>

#include "search/survey.h"

namespace tunefarm::search {

/// One way to choose the next point. Each Survey has its own.
class Strategy {
 public:
  virtual ~Strategy() = default;

  /// Whether it wants to choose the next candidate.
  virtual bool has_turn(const Survey& survey) const = 0;

  /// What `survey.take` gives for its point. Nothing if it finds none that is new.
  virtual std::optional<Candidate> next(Survey& survey) = 0;
};

/// Each is a file in strategies/.
std::unique_ptr<Strategy> neighbours();
std::unique_ptr<Strategy> favourites();
std::unique_ptr<Strategy> samples();
std::unique_ptr<Strategy> draws();
std::unique_ptr<Strategy> forecasts();

/// The last that wants a turn gets it. If it finds nothing, the others stand in, in this order.
inline auto strategies_for(const Problem& problem, bool learns) {
  using List = std::vector<std::unique_ptr<Strategy> (*)()>;
  if (problem.estimate) {
    return List{neighbours, favourites, samples};
  }
  return learns ? List{draws, forecasts} : List{draws};
}

}  // namespace tunefarm::search
