#pragma once

#include "search/problem.h"

namespace tunefarm::search {

/// Where a stored candidate lies in today's problems.
struct Placement {
  std::size_t problem = 0;
  Point point;
  bool is_exact = true;  ///< Otherwise the point is another candidate, which is only like it.
};

/// Its problem may have gained or lost decisions and options since. Then this is the point that
/// keeps what is left of its decisions and gives its very recipe, or else the nearest. Nothing if
/// it is from some other problem.
std::optional<Placement> place(const std::vector<Problem>& problems, const Candidate& candidate);

}  // namespace tunefarm::search
