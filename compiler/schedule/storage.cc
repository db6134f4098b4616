#include "compiler/schedule/storage.h"

#include <algorithm>
#include <bit>

#include "compiler/ir/affine.h"
#include "support/basics.h"

namespace tunefarm {
namespace {

/// A buffer within a loop has constant strides, unless an axis can be longer than this.
constexpr std::int64_t kLongestFixed = 4096;

std::int64_t swizzle_of(const Tensor& buffer, const Nest& nest) {
  const std::int64_t row =
      buffer.shape.empty() ? 0 : buffer.shape.back().constant().value_or(0) * bytes_of(buffer.type);
  if (!nest.computed_at || row < 2 * Gpu::kVectorBytes ||
      !std::has_single_bit<std::uint64_t>(row)) {
    throw ScheduleError(
        "to be swizzled, {} must be computed at a loop, in rows of 32, 64, 128 or more such bytes; "
        "use pad_rows for other rows",
        buffer.name);
  }
  return row;
}

}  // namespace

std::int64_t spare_lanes(const Stage& stage, const Nest& nest) {
  if (!nest.computed_at || stage.axes.empty() || nest.loops.back().kind != LoopKind::vectorized) {
    return 1;
  }
  const std::string axis = loop_name(stage.name, stage.axes.back().name);
  const auto split = std::ranges::find(nest.splits, axis, &Split::loop);
  const bool fits = nest.loops.back().name == inner_of(axis) && split->tail != Tail::pad &&
                    std::has_single_bit<std::uint64_t>(split->factor) && split->factor <= 64;
  return fits ? split->factor : 1;
}

Allocate storage_for(const LoopPlan& plan, const Stage& stage, const Region& region,
                     const Ranges& ranges) {
  const Nest& nest = plan.nests.at(stage.name);
  Allocate allocation{{stage.name, stage.body.type()}, {}, Scope::workspace, {}};
  for (std::size_t i = 0; i < region.axes.size(); ++i) {
    Expr extent = region.axes[i].extent;
    if (nest.computed_at) {
      const std::int64_t most =
          std::clamp<std::int64_t>(range_of(extent, ranges).high, 1, kMaxStoredElements);
      const std::int64_t lanes = i + 1 == region.axes.size() ? spare_lanes(stage, nest) : 1;
      extent = most > kLongestFixed ? minimum(stage.axes[i].extent, most) : most;
      extent = (extent + (lanes - 1)) / lanes * lanes;
    }
    for (const Split& split : nest.splits) {
      if (split.tail == Tail::pad && split.loop == loop_name(stage.name, stage.axes[i].name)) {
        extent = (extent + (split.factor - 1)) / split.factor * split.factor;
      }
    }
    const std::int64_t padding = i + 1 == region.axes.size() ? nest.row_padding : 0;
    allocation.buffer.shape.push_back(simplify(extent + padding, ranges));
    allocation.origin.push_back(region.axes[i].first);
  }
  const bool is_fixed = std::ranges::all_of(allocation.buffer.shape,
                                            [](const Expr& e) { return e.constant().has_value(); });
  if (most_elements(allocation.buffer.shape, ranges) >
      (is_fixed ? kMaxElements : kMaxStoredElements)) {
    throw ScheduleError("{} would be over the limit of {} elements", stage.name, kMaxElements);
  }
  allocation.bytes = most_bytes(allocation.buffer, ranges);
  allocation.swizzle = nest.is_swizzled ? swizzle_of(allocation.buffer, nest) : 0;
  return allocation;
}

Block with_storage(const LoopPlan& plan, const Stage& stage, const Region& region,
                   const Ranges& ranges, Block body, Scope scope) {
  Allocate allocation = storage_for(plan, stage, region, ranges);
  allocation.scope = scope;
  return within(std::move(allocation), std::move(body));
}

}  // namespace tunefarm
