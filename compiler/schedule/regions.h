#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "compiler/schedule/loop_plan.h"
#include "compiler/schedule/loop_tree.h"

namespace tunefarm {

/// A run of one axis, in terms of the loops that are open.
struct Span {
  Expr first;
  Expr extent;
};

/// A box within a stage's tensor.
struct Region {
  std::vector<Span> axes;
  bool may_be_empty = false;  ///< An extent can be 0 or less.
};

using Regions = std::map<std::string, Region>;

/// The whole of every input and stage.
Regions whole_regions(const Task& task);

/// The value of each axis of `stage` where `tree` stands, given that it computes `region`.
Bindings axis_values(const Stage& stage, const Region& region, const LoopTree& tree);

/// Narrows the region of each stage that runs inside the loop at `position` of `host` to what one
/// step of that loop needs, and adds the region that the step reads of the tensor that the loop
/// prefetches, under the loop's name. `tree` has that loop open, and no deeper one.
///
/// The inference follows the loop tree, not the loops: a node that lies wholly inside the step runs
/// over exactly its extent, however it was split, peeled or reordered. That keeps a tile's region
/// a constant, which is what lets it live in registers.
Regions narrow_regions(const LoopPlan& plan, const Stage& host, const LoopTree& tree,
                       std::size_t position, Regions regions);

}  // namespace tunefarm
