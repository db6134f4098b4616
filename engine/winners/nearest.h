#pragma once

#include <vector>

#include "engine/checks/checker.h"
#include "engine/winners/selection.h"

namespace tunefarm::engine {

/// Gives each task that is on its default the schedule of the most similar stored winner, once a
/// worker or this machine has found it right, and no slower. Otherwise its note says why.
void take_nearest(const Winners& winners, const Checker& checker,
                  std::vector<Selection>& selections, const Observer& observer);

}  // namespace tunefarm::engine
