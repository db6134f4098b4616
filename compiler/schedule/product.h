#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/ir/task.h"

namespace tunefarm {

/// A stage's axes without those of one step. If `expr` divides the last into whole groups, as a
/// grouped convolution does its filters, that one stands as two: the group, and the place within
/// it.
struct GroupedAxes {
  GroupedAxes(const Task& task, const Stage& stage, const Expr& expr);

  /// `expr` of the stage's axes, in terms of these.
  Expr regrouped(const Expr& expr) const;

  std::vector<Axis> axes;
  Bindings originals;  ///< The divided axis in terms of its two parts,
  Bindings parts;      ///< and the other way round.
  Ranges ranges;
};

/// A sum of products, seen as a batch of matrix products.
struct Matrices {
  Bindings parts;  ///< As in GroupedAxes, whose axes the rest is in terms of.
  Expr left;
  Expr right;
  std::vector<Axis> batch = {};  ///< Both operands vary along these.
  std::vector<Axis> rows = {};   ///< The right one does not.
  /// Only the right one does. They end with the stage's last axis.
  std::vector<Axis> columns = {};
};

/// Nothing if `stage` is no sum of products, or both operands vary along its last axis, as in a
/// depthwise convolution.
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
