#pragma once

#include <optional>

#include "compiler/space/anatomy.h"

namespace tunefarm {

/// About what share of a product's terms is left, if its padding is inline and tiles skip what is
/// all padding. Nothing unless its one feeder then leaves no test in the hot loop: it may join
/// tensors along the innermost axis of the sum, and pad with zeros or pick pixels along the others.
std::optional<double> unpadded_share(const Task& task, const Unit& unit);

}  // namespace tunefarm
