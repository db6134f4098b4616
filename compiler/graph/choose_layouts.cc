#include <algorithm>

#include "compiler/graph/rewrites.h"
#include "support/basics.h"

namespace tunefarm {
namespace {

/// For each stage that was re-laid, the axis that went last.
using Moves = std::map<std::string, std::size_t>;

template <typename Item>
void move_last(std::vector<Item>& items, std::size_t position) {
  std::rotate(items.begin() + position, items.begin() + position + 1, items.end());
}

/// The one parallel axis that the constant operand of a product varies along.
std::optional<std::size_t> axis_of_weights(const Stage& stage,
                                           const std::set<std::string>& constants) {
  if (!stage.reduces() || stage.body.op() != Op::mul) {
    return std::nullopt;
  }
  std::vector<std::size_t> axes;
  for (const Expr& operand : stage.body.operands()) {
    for (std::size_t axis = 0; axis < stage.axes.size(); ++axis) {
      if (operand.op() == Op::read && constants.contains(operand.name()) &&
          uses_variable(operand, stage.axes[axis].name)) {
        axes.push_back(axis);
      }
    }
  }
  return axes.size() == 1 ? std::optional(axes[0]) : std::nullopt;
}

/// The axis along which `stage` walks the last axis of a re-laid source.
std::optional<std::size_t> inherited_axis(const Stage& stage, const Moves& moves) {
  const std::vector<Expr> point = variables_of(stage.axes);
  for (const Expr& access : reads_in(stage.body)) {
    if (moves.contains(access.name()) && contains(point, access.operands().back())) {
      return std::ranges::find(point, access.operands().back()) - point.begin();
    }
  }
  return std::nullopt;
}

}  // namespace

Task choose_layouts(Task program) {
  const std::set<std::string> constants = constants_of(program);
  Moves moves;
  for (Stage& stage : program.stages) {
    stage.body = replace_reads(stage.body, [&](const Expr& access) {
      std::vector<Expr> indices = access.operands();
      if (const auto moved = moves.find(access.name()); moved != moves.end()) {
        move_last(indices, moved->second);
      }
      return access.with(indices);
    });
    std::optional<std::size_t> axis = axis_of_weights(stage, constants);
    if (!axis) {
      axis = inherited_axis(stage, moves);
    }
    if (axis && *axis + 1 < stage.axes.size() && !contains(program.outputs, stage.name)) {
      move_last(stage.axes, *axis);
      moves.emplace(stage.name, *axis);
    }
  }
  return program;
}

}  // namespace tunefarm
