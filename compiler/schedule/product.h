#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/ir/task.h"

namespace tunefarm {

/// A sum of products, seen as a batch of matrix products.
struct Matrices {
  Expr left;
  Expr right;
  std::vector<Axis> batch = {};    ///< Both operands vary along these.
  std::vector<Axis> rows = {};     ///< The right one does not.
  std::vector<Axis> columns = {};  ///< Only the right one does. They end with the stage's last axis.
};

/// Nothing if `stage` is no sum of products, or both operands vary along its last axis, as in a
/// depthwise convolution. Axes of one step are left out.
std::optional<Matrices> matrices_of(const Task& task, const Stage& stage);

/// The stages that a Product step makes of `stage`.
struct ProductNames {
  explicit ProductNames(const std::string& stage)
      : left(stage + "_left"), right(stage + "_right"), sums(stage + "_sums") {}

  std::string left;
  std::string right;
  std::string sums;
};

}  // namespace tunefarm
