#pragma once

/// The lowering of a Tensorize step.

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "compiler/schedule/tile_match.h"

namespace tunefarm {

/// Makes the loops that the intrinsic stands for, as they would be without it.
using PlainLoops = std::function<Block()>;

/// A tensorized reduction's accumulators: one output of the intrinsic for each step of the unrolled
/// loops around it.
class TileSums {
 public:
  /// `allocation` has the axes for `slot` so far, and gets the output's.
  TileSums(std::shared_ptr<const Intrinsic> intrinsic, std::vector<Expr> slot,
           Allocate& allocation);

  /// In terms of the loops. The first `accumulate_tile` settles which those are.
  Expr element() const { return element(axes); }
  Expr element(const Bindings& loops) const;

  /// How the loop at `position` of the tile runs, where it starts or finishes the accumulators.
  LoopKind kind_of(const Nest& nest, std::size_t position) const;

  Allocate storage;
  Bindings axes;  ///< The loop for each of the intrinsic's parallel axes.

 private:
  std::shared_ptr<const Intrinsic> intrinsic_;
  std::vector<Expr> slot_;
};

/// These make the code for one tile, and throw ScheduleError if it is not what the intrinsic takes.

/// Of a stage that is no reduction.
Block compute_tile(const TileSite& site, const PlainLoops& plain);
Block start_tile(const TileSite& site, const TileSums& sums, const PlainLoops& plain);
Block accumulate_tile(const TileSite& site, TileSums& sums, const PlainLoops& plain);

/// Throws ScheduleError if a tensorized stage never calls its intrinsic, or only part of a warp
/// may.
void check_calls(const LoopPlan& plan, const Kernel& kernel);

}  // namespace tunefarm
