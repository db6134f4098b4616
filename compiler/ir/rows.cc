#include "compiler/ir/rows.h"

#include <algorithm>

#include "support/basics.h"

namespace tunefarm {
namespace {

/// A shorter reduction would leave most of a vector idle.
constexpr std::int64_t kShortestRow = 4;

/// The positions of the stage's parallel axes, without those of one step.
std::vector<std::size_t> long_axes(const Stage& stage) {
  std::vector<std::size_t> positions;
  for (std::size_t i = 0; i < stage.axes.size(); ++i) {
    if (stage.axes[i].extent != 1) {
      positions.push_back(i);
    }
  }
  return positions;
}

bool runs_along_memory(const Stage& reduction) {
  const Axis& innermost = reduction.reduction_axes.back();
  bool streams = false;  // Else it is a product, whose operands each lack some of its axes.
  for (const Expr& access : reads_in(reduction.body)) {
    if (!uses_variable(access, innermost.name)) {
      continue;
    }
    if (access.operands().back() != variable(innermost.name)) {
      return false;
    }
    streams |= std::ranges::all_of(long_axes(reduction), [&](std::size_t axis) {
      return uses_variable(access, reduction.axes[axis].name);
    });
  }
  return streams && innermost.extent.constant().value_or(kShortestRow) >= kShortestRow;
}

/// Whether `access`, a read of `source` in `reader`, stays within the reader's own row.
bool stays_in_row(const Stage& reader, const Expr& access, const Stage& source, std::size_t rank) {
  const std::vector<std::size_t> ours = long_axes(reader);
  const std::vector<std::size_t> theirs = long_axes(source);
  if (ours.size() < rank || theirs.size() < rank) {
    return false;
  }
  for (std::size_t i = 0; i < rank; ++i) {
    const Axis& axis = reader.axes[ours[i]];
    if (access[theirs[i]] != variable(axis.name) || source.axes[theirs[i]].extent != axis.extent) {
      return false;
    }
  }
  return true;
}

}  // namespace

std::optional<std::size_t> row_axes(const std::vector<const Stage*>& stages) {
  const auto first = std::ranges::find_if(stages, &Stage::reduces);
  if (first == stages.end()) {
    return std::nullopt;
  }
  const std::size_t rank = long_axes(**first).size();
  for (const Stage* stage : stages) {
    if (stage->reduces() && (long_axes(*stage).size() != rank || !runs_along_memory(*stage))) {
      return std::nullopt;
    }
    for (const Expr& access : reads_in(stage->body)) {
      const auto source = std::ranges::find(stages, access.name(), &Stage::name);
      if (source != stages.end() && !stays_in_row(*stage, access, **source, rank)) {
        return std::nullopt;
      }
    }
  }
  const std::vector<std::size_t> axes = long_axes(*stages.back());
  if (axes.size() < rank) {
    return std::nullopt;
  }
  return rank == 0 ? 0 : axes[rank - 1] + 1;
}

}  // namespace tunefarm
