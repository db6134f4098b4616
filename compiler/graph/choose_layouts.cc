#include <algorithm>
#include <numeric>

#include "compiler/graph/rewrites.h"
#include "compiler/ir/sizes.h"
#include "support/basics.h"
#include "support/text.h"

namespace tunefarm {
namespace {

template <typename Item>
std::vector<Item> reordered(const std::vector<Item>& items, const std::vector<std::size_t>& order) {
  std::vector<Item> result;
  std::ranges::transform(order, std::back_inserter(result),
                         [&](std::size_t i) { return items[i]; });
  return result;
}

std::vector<std::size_t> plain_order(const Stage& stage) {
  std::vector<std::size_t> order(stage.axes.size());
  std::iota(order.begin(), order.end(), 0);
  return order;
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
std::optional<std::size_t> inherited_axis(const Stage& stage, const Layouts& layouts) {
  const std::vector<Expr> point = variables_of(stage.axes);
  for (const Expr& access : reads_in(stage.body)) {
    const auto source = layouts.find(access.name());
    if (source != layouts.end() && contains(point, access[source->second.back()])) {
      return std::ranges::find(point, access[source->second.back()]) - point.begin();
    }
  }
  return std::nullopt;
}

/// Whether `access` runs along memory where `stage` does, and far enough to be worth a vector.
bool runs_with(const Stage& stage, const Expr& access, const Ranges& sizes) {
  constexpr std::int64_t kLeastRun = 4;
  return !stage.axes.empty() && !access.operands().empty() &&
         range_of(stage.axes.back().extent, sizes).high >= kLeastRun &&
         uses_variable(access.operands().back(), stage.axes.back().name);
}

/// The depthwise convolutions of images that still lie in planes, as the model's caller gave them.
/// Their vectors can run along a line as well, which spares turning each image over, and back.
std::set<std::string> filters_of_planes(const Task& program) {
  const std::set<std::string> constants = constants_of(program);
  const Ranges sizes = ranges_of(program.sizes);
  std::set<std::string> as_given;  // The inputs, and all that keeps their order in memory.
  for (const Input& input : program.inputs) {
    as_given.insert(input.name);
  }
  std::set<std::string> filters;
  for (const Stage& stage : program.stages) {
    const std::optional<std::size_t> channel = axis_of_weights(stage, constants);
    const auto keeps_order = [&](const Expr& access) {
      return constants.contains(access.name()) ||
             (as_given.contains(access.name()) && runs_with(stage, access, sizes) &&
              (!channel || contains(access.operands(), variable(stage.axes[*channel].name))));
    };
    if (!constants.contains(stage.name) && std::ranges::all_of(reads_in(stage.body), keeps_order)) {
      as_given.insert(stage.name);
      if (channel && *channel + 1 < stage.axes.size()) {
        filters.insert(stage.name);
      }
    }
  }
  return filters;
}

}  // namespace

Layouts choose_layouts(const Task& program) {
  const std::set<std::string> exempt = filters_of_planes(program);
  const std::set<std::string> constants = constants_of(program);
  Layouts layouts;
  for (const Stage& stage : program.stages) {
    std::optional<std::size_t> axis = axis_of_weights(stage, constants);
    if (!axis) {
      axis = inherited_axis(stage, layouts);
    }
    if (axis && *axis + 1 < stage.axes.size() && !contains(program.outputs, stage.name) &&
        !exempt.contains(stage.name)) {
      std::vector<std::size_t>& order = layouts[stage.name] = plain_order(stage);
      std::rotate(order.begin() + *axis, order.begin() + *axis + 1, order.end());
    }
  }
  return layouts;
}

Task lay_out(Task program, const Layouts& layouts) {
  Layouts done;
  for (Stage& stage : program.stages) {
    stage.body = replace_reads(stage.body, [&](const Expr& access) {
      const auto source = done.find(access.name());
      return source == done.end() ? access
                                  : access.with(reordered(access.operands(), source->second));
    });
    const auto own = layouts.find(stage.name);
    if (own != layouts.end() && std::ranges::is_permutation(own->second, plain_order(stage)) &&
        !contains(program.outputs, stage.name)) {
      stage.axes = reordered(stage.axes, own->second);
      done.insert(*own);
    }
  }
  for (const auto& [name, order] : layouts) {
    if (!done.contains(name)) {
      throw InputError("the layout of '{}' is no order of an inner stage's axes", printable(name));
    }
  }
  return program;
}

}  // namespace tunefarm
