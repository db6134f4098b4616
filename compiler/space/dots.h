#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "compiler/ir/target.h"
#include "compiler/ir/task.h"

namespace tunefarm {

/// An instruction that adds several neighbouring products to each lane of a vector. It takes one
/// factor's terms for all the lanes, and the other's from a packed panel.
struct Dots {
  std::string intrinsic;
  std::int64_t terms = 1;
  Tensor operand;     ///< The factor that is no panel, as it is stored.
  Type operand_type;  ///< As the instruction takes it.
  Type panel_type;
  bool accumulates;  ///< Otherwise its results need a register on their way to the sums.

  bool converts() const { return operand.type != operand_type; }
};

/// The first of the target's that can take `sum` along its axis `run`, where it multiplies the
/// reads `operand` and `panel`.
std::optional<Dots> dots_for(const Task& task, const Stage& sum, const Axis& run,
                             const Expr& operand, const Expr& panel, const Target& target);

}  // namespace tunefarm
