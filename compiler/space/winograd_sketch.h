#pragma once

#include <optional>

#include "compiler/ir/target.h"
#include "compiler/space/anatomy.h"
#include "compiler/space/choice.h"

namespace tunefarm {

/// For a CPU, in tiles of `size` x `size` results. Nothing unless `unit` is a convolution that can
/// gain by it: one with constant filters, and enough channels, which come last in its result.
std::optional<Sketch> winograd_sketch(const Task& task, const Unit& unit, std::int64_t size,
                                      const Target& target);

}  // namespace tunefarm
