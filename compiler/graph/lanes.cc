#include "compiler/graph/lanes.h"

#include <algorithm>

#include "support/basics.h"

namespace tunefarm {

std::optional<std::size_t> index_for_lanes(const Stage& stage, std::size_t axis,
                                           const Expr& access) {
  std::vector<std::size_t> moving;
  std::vector<std::size_t> summed;
  for (std::size_t i = 0; i < access.operands().size(); ++i) {
    if (uses_variable(access[i], stage.axes[axis].name)) {
      moving.push_back(i);
    } else if (contains(variables_of(stage.reduction_axes), access[i])) {
      summed.push_back(i);
    }
  }
  const std::vector<std::size_t>& found = moving.empty() ? summed : moving;
  return found.size() == 1 && !access[found[0]].reads_memory() ? std::optional(found[0])
                                                               : std::nullopt;
}

bool slides(const Stage& stage, const Expr& access) {
  return access.op() == Op::read && std::ranges::any_of(access.operands(), [&](const Expr& index) {
           return uses_any(index, stage.axes) && uses_any(index, stage.reduction_axes);
         });
}

bool reads_plainly(const Stage& stage) {
  const std::vector<Expr> point = variables_of(stage.axes);
  return std::ranges::all_of(reads_in(stage.body), [&](const Expr& access) {
    return std::ranges::all_of(access.operands(), [&](const Expr& index) {
      return index.constant() || contains(point, index);
    });
  });
}

bool turns_over(const Stage& stage) {
  const auto is_long = [&](const Expr& index) {
    const auto axis = std::ranges::find(stage.axes, index.name(), &Axis::name);
    return axis != stage.axes.end() &&
           axis->extent.constant().value_or(kFewestLanes) >= kFewestLanes / 2;
  };
  const auto lies_across = [&](const Expr& access) {
    const Expr column = variable(stage.axes.back().name);
    return contains(access.operands(), column) && access.operands().back() != column &&
           is_long(column) && is_long(access.operands().back());
  };
  return !stage.reduces() && !stage.axes.empty() && reads_plainly(stage) &&
         std::ranges::any_of(reads_in(stage.body), lies_across);
}

}  // namespace tunefarm
