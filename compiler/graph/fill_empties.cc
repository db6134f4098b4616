#include <ranges>

#include "compiler/graph/rewrites.h"

namespace tunefarm {
namespace {

/// Leaves out the small values of each size at which `extent` is sure to be 0.
void leave_out_empty(const Expr& extent, std::vector<Size>& sizes) {
  for (Size& size : sizes) {
    if (!uses_variable(extent, size.name)) {
      continue;
    }
    Ranges ranges = ranges_of(sizes);
    const auto [low, high] = size.range;
    const std::int64_t first =
        *std::ranges::partition_point(std::views::iota(low, high), [&](std::int64_t last) {
          ranges[size.name] = {low, last};
          return range_of(extent, ranges).high < 1;
        });
    size = size.within({first, high});
  }
}

}  // namespace

Task fill_empties(Task task) {
  for (const Axis& axis : task.stages.back().axes) {
    if (range_of(axis.extent, ranges_of(task.sizes)).low < 1) {
      leave_out_empty(axis.extent, task.sizes);
    }
  }
  const Ranges ranges = ranges_of(task.sizes);
  const auto fill = [&](Expr& extent, std::vector<Expr>& conditions) {
    if (range_of(extent, ranges).low < 1) {
      conditions.push_back(less(0, std::exchange(extent, maximum(extent, 1))));
    }
  };
  const auto guarded = [](const std::vector<Expr>& conditions, const Expr& value,
                          const Expr& otherwise) {
    return conditions.empty() ? value : select(all_of(conditions), value, otherwise);
  };
  std::map<std::string, std::vector<Expr>> is_there;
  for (Input& input : task.inputs) {
    for (Expr& extent : input.shape) {
      fill(extent, is_there[input.name]);
    }
  }
  for (Stage& stage : task.stages) {
    for (Axis& axis : stage.axes) {
      fill(axis.extent, is_there[stage.name]);
    }
    std::vector<Expr> has_terms = is_there[stage.name];
    for (Axis& axis : stage.reduction_axes) {
      fill(axis.extent, has_terms);
    }
    const Expr body = replace_reads(stage.body, [&](const Expr& access) {
      std::vector<Expr> unchecked = is_there[access.name()];
      std::erase_if(unchecked,
                    [&](const Expr& one) { return std::ranges::count(has_terms, one) > 0; });
      return guarded(unchecked, access, literal(access.type(), 0));
    });
    stage.body = guarded(
        has_terms, body,
        stage.reduces() ? identity_of(stage.reducer, body.type()) : literal(body.type(), 0));
  }
  return task;
}

}  // namespace tunefarm
