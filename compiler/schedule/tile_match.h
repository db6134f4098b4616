#pragma once

#include <string>
#include <variant>
#include <vector>

#include "compiler/ir/match.h"
#include "compiler/schedule/loop_tree.h"
#include "compiler/schedule/regions.h"

namespace tunefarm {

/// Where lowering meets a tensorized loop. `tree` has all the loops outside it open.
struct TileSite {
  const LoopPlan& plan;
  const Stage& stage;
  const Target& target;
  const Regions& regions;
  const LoopTree& tree;
  std::string thread;  ///< The variable of the stage's thread loops.

  const Loop& loop() const { return tree.nest().loops[tree.nest().tensorized_from()]; }
  const Intrinsic& intrinsic() const { return *loop().tile->intrinsic; }
};

/// Some loops as an intrinsic's axes. Each is taken to have all the steps of its axis.
struct TileMatch : Match {
  Ranges ranges = {};
  Expr element = {};              ///< The stage's own.
  std::vector<Expr> inside = {};  ///< What holds at the steps that the loops really have.

  /// Whether `expr` changes within the tile.
  bool moves(const Expr& expr) const;
  /// `expr` at the tile's first step.
  Expr at_origin(const Expr& expr) const;
  /// The operand's indices, in terms of the loops.
  std::vector<Expr> indices_of(const Intrinsic::Operand& operand) const;
};

/// The ways in which the site's loops are the intrinsic's, of which there is at least one. Throws
/// ScheduleError, which shows what was expected beside what is there.
std::vector<TileMatch> match_tile(const TileSite& site);

/// An operand that can be used where it lies, or else why it cannot.
using InPlace = std::variant<Call::Operand, std::string>;

/// For `value` as the intrinsic's `operand`. It reads `storage` if that is given, and otherwise one
/// of the plan's tensors, if it is a read at all.
InPlace place_operand(const TileSite& site, const TileMatch& match,
                      const Intrinsic::Operand& operand, const Expr& value,
                      const Allocate* storage = nullptr);

}  // namespace tunefarm
