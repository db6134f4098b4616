#pragma once

/// Whether a task's reads stay within its tensors.

#include <optional>
#include <string>

#include "compiler/ir/task.h"

namespace tunefarm {

/// The stage, with each select made eager whose arms never read out of bounds. That spares it masks
/// and branches.
Stage with_eager_selects(const Task& task, Stage stage);

struct StrayRead {
  std::string stage;
  Expr access;
  std::string reason;  ///< Such as "x[i + 1] reads index 8 of an axis of 8, where i = 7".
};

/// A read of a valid task that goes out of bounds for some sizes and data, or that cannot be shown
/// not to. Generated code checks no index, so a task that a person wrote must pass this.
std::optional<StrayRead> find_stray_read(const Task& task);

}  // namespace tunefarm
