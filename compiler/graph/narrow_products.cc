#include <algorithm>

#include "compiler/graph/rewrites.h"
#include "support/basics.h"

namespace tunefarm {
namespace {

/// With fewer terms in a row, rounding them costs more than it saves.
constexpr std::int64_t kShortestRun = 8;

bool gains(const Stage& stage, const Expr& data, const Expr& weights) {
  if (stage.axes.empty() || data.operands().empty()) {
    return false;
  }
  const auto run = std::ranges::find_if(stage.reduction_axes, [&](const Axis& axis) {
    return data.operands().back() == variable(axis.name);
  });
  const auto shares_weights = [&](const Axis& axis) {
    return axis.extent != 1 && !uses_variable(weights, axis.name);
  };
  const std::string& columns = stage.axes.back().name;
  return run != stage.reduction_axes.end() && run->extent.constant() >= kShortestRun &&
         run->extent.integer() % 2 == 0 && contains(weights.operands(), variable(run->name)) &&
         contains(weights.operands(), variable(columns)) && !uses_variable(data, columns) &&
         std::ranges::any_of(stage.axes, shares_weights);
}

}  // namespace

bool can_narrow(const Stage& stage, const std::set<std::string>& constants) {
  const Expr& body = stage.body;
  if (!stage.reduces() || stage.reducer != Op::add || body.type() != Type::float32 ||
      body.op() != Op::mul || body[0].op() != Op::read || body[1].op() != Op::read) {
    return false;
  }
  const std::size_t side = constants.contains(body[0].name()) ? 0 : 1;
  return constants.contains(body[side].name()) && gains(stage, body[1 - side], body[side]);
}

Task narrow_products(Task task) {
  const std::set<std::string> constants = constants_of(task);
  for (Stage& stage : task.stages) {
    if (can_narrow(stage, constants)) {
      stage.body = map_operands(stage.body, [](const Expr& factor) {
        return cast(Type::float32, cast(Type::bfloat16, factor));
      });
    }
  }
  task.takes_bfloat16 = false;
  return task;
}

}  // namespace tunefarm
