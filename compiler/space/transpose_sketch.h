#pragma once

#include <optional>

#include "compiler/ir/target.h"
#include "compiler/space/anatomy.h"
#include "compiler/space/choice.h"

namespace tunefarm {

/// For a unit that sums nothing, and whose operand lies along another axis than its result does.
/// It loads a square of vectors as they lie, and stores them with lanes and vectors changing
/// places. Nothing for any other unit, or one too narrow for a square.
std::optional<Sketch> transpose_sketch(const Task& task, const Unit& unit, const Target& target);

}  // namespace tunefarm
