#pragma once

#include <functional>
#include <random>
#include <vector>

#include "compiler/space/space.h"

namespace tunefarm::coordinator {

/// The merit of each point. Higher is better.
using Merits = std::function<std::vector<float>(const std::vector<Point>&)>;

/// Breeds a few generations from `founders`, by crossing and mutating those of most merit. Returns
/// every point that it met, best first. `shape` counts each decision's options.
std::vector<Point> evolve(const std::vector<Point>& founders, const std::vector<std::size_t>& shape,
                          const Merits& merits, std::mt19937_64& random);

}  // namespace tunefarm::coordinator
