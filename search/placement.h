#pragma once

#include "search/problem.h"

namespace tunefarm::search {

/// Where a stored candidate lies in today's problems.
struct Placement {
  std::size_t problem = 0;
  Point point;
};

/// Its problem may have gained or lost decisions and options since. Then this is the point that
/// keeps what is left of its decisions and gives its very recipe, if there is one.
std::optional<Placement> place(const std::vector<Problem>& problems, const Candidate& candidate);

}  // namespace tunefarm::search
