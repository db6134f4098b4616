#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "compiler/schedule/loop_plan.h"

namespace tunefarm {

/// The arithmetic between a stage's axes and the loops that splits and fuses made of them, as seen
/// from one place in the nest. A node is an axis, a loop, or any step between the two.
///
/// It is a value: lowering copies it wherever the code branches.
class LoopTree {
 public:
  /// `extents` are those of the stage's axes, parallel and reduction. `nest` must outlive the tree.
  LoopTree(const Nest& nest, Bindings extents, Ranges ranges);

  const Nest& nest() const { return *nest_; }
  const Ranges& ranges() const { return ranges_; }

  /// The node's value in terms of the loops' variables.
  Expr value(const std::string& node) const;

  /// The node's extent. It depends only on loops outside all of the node's own.
  Expr extent(const std::string& node) const;

  /// The most that `extent` can be.
  std::int64_t most(const std::string& node) const;

  /// The positions of the outermost and the innermost loop that the node's value depends on.
  std::size_t first_loop(const std::string& node) const;
  std::size_t last_loop(const std::string& node) const;

  /// Whether the split's last round can be short, so that its tail needs handling.
  bool has_tail(const Split& split) const;

  /// Whether all of the outer part is known before the inner part begins. If so the inner extent
  /// can follow it; if not, a split with a tail needs a guard.
  bool in_order(const Split& split) const;

  const Split* split_of(const std::string& node) const;
  const Fuse* fuse_of(const std::string& node) const;

  /// From here on the node is a variable of its own name, below `extent`.
  void open(const std::string& node, const Expr& extent);

  /// From here on the node has this value, or this extent.
  void pin_value(const std::string& node, const Expr& value) { values_[node] = value; }
  void pin_extent(const std::string& node, const Expr& extent) { extents_[node] = extent; }

  /// From here on the current round of the node's split starts at `start`.
  void pin_start(const std::string& node, const Expr& start) { starts_[node] = start; }

 private:
  Expr derive_extent(const std::string& node) const;

  const Nest* nest_;
  Bindings values_;
  Bindings starts_;
  Bindings extents_;
  Ranges ranges_;
};

}  // namespace tunefarm
