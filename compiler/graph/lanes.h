#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "compiler/ir/task.h"

/// What vectors ask of the tensors that a stage reads.
namespace tunefarm {

/// An axis with fewer steps is not worth turning a tensor over for.
inline constexpr std::int64_t kFewestLanes = 8;

/// The index of `access` that had best lie last, if the vectors of `stage` run along `axis`: the
/// one that moves with them, or else the channels that the stage sums over.
std::optional<std::size_t> index_for_lanes(const Stage& stage, std::size_t axis,
                                           const Expr& access);

/// Whether `access` takes a window that slides with the stage's point.
bool slides(const Stage& stage, const Expr& access);

/// `items` with the one at `position` moved to the end.
template <typename Item>
std::vector<Item> with_last(std::vector<Item> items, std::size_t position) {
  std::rotate(items.begin() + position, items.begin() + position + 1, items.end());
  return items;
}

/// Whether each index of each read is a constant or one of the stage's parallel axes.
bool reads_plainly(const Stage& stage);

/// Whether it reads plainly, and one of its operands lies along another axis than it does. It is
/// fast only by itself, where it can go in squares.
bool turns_over(const Stage& stage);

}  // namespace tunefarm
