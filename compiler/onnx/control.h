#pragma once

#include "compiler/onnx/node.h"

/// Branches and loops, for the model's own and for operators that take several steps.
namespace tunefarm::importer {

using Case = std::function<Outputs()>;

/// The results of the case whose number is `which`, an int64 that a run may compute.
///
/// A run fails if it comes to a case that throws InputError, or whose results differ in type or
/// rank from those of the first case that does not. If all throw, so does this.
Outputs choose(const Node& node, const Expr& which, const std::vector<Case>& cases);

/// What one round of a loop gives.
struct Round {
  Outputs carried;       ///< For the next. Their extents may change.
  Outputs stacked = {};  ///< Each round's lie along a new first axis,
  Outputs joined = {};   ///< or along their own.
  Expr goes_on = always();

  static Expr always() { return integer_literal(Type::boolean, 1); }
};

/// `step` counts the rounds from 0. As far as its range tells, it may also be their number.
using Body = std::function<Round(const Expr& step, const Outputs& carried)>;

/// Takes up to `count` rounds, if `starts` holds. It may call `body` several times to learn the
/// shapes. Returns what the last round carries, and what all have stacked and joined.
Round repeat(const Node& node, const Expr& count, const Outputs& initial, const Body& body,
             const Expr& starts = Round::always());

/// A count that only the limit on a run's loops comes before.
Expr endless();

}  // namespace tunefarm::importer
