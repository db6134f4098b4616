#include <algorithm>
#include <numeric>
#include <ranges>

#include "compiler/graph/lanes.h"
#include "compiler/graph/rewrites.h"
#include "compiler/ir/affine.h"
#include "compiler/ir/contraction.h"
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

/// For some stages, the axis that is to lie last.
using LastAxes = std::map<std::string, std::size_t>;

/// With fewer channels, planes serve as well.
constexpr std::int64_t kFewestToTurn = 16;

/// The channels of a pooling that has many, and whose strided lines are too short for vectors.
std::optional<std::size_t> channels_of_pooling(const Stage& stage, const Ranges& sizes) {
  constexpr std::int64_t kLongLine = 32;
  if (!slides(stage, stage.body) || range_of(stage.axes.back().extent, sizes).high >= kLongLine ||
      stride_in(affine_form(stage.body.operands().back(), {}), stage.axes.back().name) < 2) {
    return std::nullopt;
  }
  for (std::size_t axis = stage.axes.size(); axis-- > 0;) {
    if (contains(stage.body.operands(), variable(stage.axes[axis].name))) {
      const bool are_many = range_of(stage.axes[axis].extent, sizes).high >= kFewestToTurn;
      return are_many ? std::optional(axis) : std::nullopt;
    }
  }
  return std::nullopt;
}

/// The products with weights, and the one axis that those vary along. Weights are constant, or else
/// filter a window. Some poolings count too.
LastAxes axes_of_weights(const Task& program, const std::set<std::string>& constants) {
  LastAxes found;
  const Ranges sizes = ranges_of(program.sizes);
  for (const Stage& stage : program.stages) {
    if (const std::optional<std::size_t> channels = channels_of_pooling(stage, sizes)) {
      found.emplace(stage.name, *channels);
    }
    for (std::size_t axis = 0; stage.reduces() && axis < stage.axes.size(); ++axis) {
      const auto product = contraction_of(stage, axis, program.sizes, constants);
      const auto is_row = [&](const Axis& other) {
        return &other == &stage.axes[axis] || !uses_variable(product->right.value, other.name);
      };
      if (product && !product->left.is_constant &&
          (product->right.is_constant || (!product->group && slides(stage, product->left.value))) &&
          std::ranges::all_of(stage.axes, is_row)) {
        found.emplace(stage.name, axis);
      }
    }
  }
  return found;
}

/// The axis along which `stage` walks the last axis of a re-laid source in the shortest steps.
std::optional<std::size_t> inherited_axis(const Stage& stage, const Layouts& layouts,
                                          const std::vector<Size>& sizes) {
  constexpr std::int64_t kUneven = kMaxElements;
  for (const Expr& access : reads_in(stage.body)) {
    const auto source = layouts.find(access.name());
    if (source == layouts.end() || access[source->second.back()].reads_memory()) {
      continue;
    }
    const Expr& index = access[source->second.back()];
    const Ranges ranges = ranges_of(sizes, stage);
    const Affine form = affine_form(index, ranges);
    std::map<std::int64_t, std::size_t> by_stride;
    for (std::size_t axis = 0; axis < stage.axes.size(); ++axis) {
      const std::string& name = stage.axes[axis].name;
      const std::int64_t stride = std::abs(stride_in(form, name).value_or(kUneven));
      const bool has_own_index = index_for_lanes(stage, axis, access) == source->second.back();
      if (index == variable(name) ||
          (stride > 0 && has_own_index && ranges.at(name).high + 1 >= kFewestLanes / 2)) {
        by_stride.emplace(stride, axis);
      }
    }
    if (!by_stride.empty()) {
      return by_stride.begin()->second;
    }
  }
  return std::nullopt;
}

/// The axes that re-laid products want last in the stages that lead up to them.
LastAxes wanted_axes(const Task& program, const LastAxes& products) {
  const Ranges sizes = ranges_of(program.sizes);
  LastAxes wanted;
  for (const Stage& stage : program.stages | std::views::reverse) {
    if (wanted.contains(stage.name) &&
        (stage.reduces() ||
         range_of(stage.axes[wanted.at(stage.name)].extent, sizes).high < kFewestToTurn)) {
      wanted.erase(stage.name);
    }
    const LastAxes& known = products.contains(stage.name) ? products : wanted;
    const auto own = known.find(stage.name);
    if (own == known.end() || (stage.reduces() && own->second + 1 == stage.axes.size())) {
      continue;
    }
    for (const Expr& access : reads_in(stage.body)) {
      if (const auto index = index_for_lanes(stage, own->second, access)) {
        wanted.emplace(access.name(), *index);
      }
    }
  }
  return wanted;
}

/// Whether `access` runs along memory where `stage` does, and far enough to be worth a vector.
bool runs_with(const Stage& stage, const Expr& access, const Ranges& sizes) {
  constexpr std::int64_t kLeastRun = 4;
  return !stage.axes.empty() && !access.operands().empty() &&
         range_of(stage.axes.back().extent, sizes).high >= kLeastRun &&
         uses_variable(access.operands().back(), stage.axes.back().name);
}

/// The products that work on planes as the model's caller gave them. One that sums only within a
/// channel, or only across them, can run its vectors along a line as well. That spares turning each
/// image over, which as a rule pays for the first kind.
std::set<std::string> products_of_planes(const Task& program, const LastAxes& products,
                                         const std::set<std::string>& constants, Rulings& rulings) {
  const Ranges sizes = ranges_of(program.sizes);
  std::set<std::string> as_given;  // The inputs, and all that keeps their order in memory.
  for (const Input& input : program.inputs) {
    as_given.insert(input.name);
  }
  std::set<std::string> found;
  for (const Stage& stage : program.stages) {
    const auto keeps_order = [&](const Expr& access) {
      return constants.contains(access.name()) ||
             (as_given.contains(access.name()) && runs_with(stage, access, sizes));
    };
    if (constants.contains(stage.name) || !std::ranges::all_of(reads_in(stage.body), keeps_order)) {
      continue;
    }
    if (const auto channel = products.find(stage.name); channel != products.end()) {
      const auto product = contraction_of(stage, channel->second, program.sizes, constants);
      const bool is_depthwise = product && product->group == 1;
      const bool is_pointwise = product && !product->group && stage.reduction_axes.size() == 1;
      // Only the first product is in doubt, or each answer would raise a new question.
      const bool may_stay = channel->second + 1 < stage.axes.size() &&
                            (is_depthwise || (is_pointwise && found.empty()));
      if (!may_stay || !rulings.decide("planes", stage.name, is_depthwise)) {
        continue;
      }
      found.insert(stage.name);
    }
    as_given.insert(stage.name);
  }
  return found;
}

/// The stages that no product follows.
std::set<std::string> tail_of(const Task& program, const LastAxes& products) {
  std::set<std::string> tail;
  std::set<std::string> earlier;
  for (const Stage& stage : program.stages | std::views::reverse) {
    if (products.contains(stage.name) || earlier.contains(stage.name)) {
      std::ranges::move(sources_of(stage), std::inserter(earlier, earlier.end()));
    } else {
      tail.insert(stage.name);
    }
  }
  return tail;
}

}  // namespace

Layouts choose_layouts(const Task& program, Rulings& rulings) {
  const std::set<std::string> constants = constants_of(program);
  LastAxes products = axes_of_weights(program, constants);
  const std::set<std::string> tail = tail_of(program, products);
  for (const std::string& name : products_of_planes(program, products, constants, rulings)) {
    products.erase(name);
  }
  const LastAxes wanted = wanted_axes(program, products);
  Layouts layouts;
  for (const Stage& stage : program.stages) {
    std::optional<std::size_t> axis = products.contains(stage.name)
                                          ? products.at(stage.name)
                                          : inherited_axis(stage, layouts, program.sizes);
    if (!axis && wanted.contains(stage.name) && !constants.contains(stage.name)) {
      axis = wanted.at(stage.name);
    }
    if (!axis || *axis + 1 >= stage.axes.size() || contains(program.outputs, stage.name)) {
      continue;
    }
    // The result is turned back in the end anyway, and may be smaller or simpler here.
    if (tail.contains(stage.name) && !reads_plainly(stage) &&
        rulings.decide("turning back", stage.name, false)) {
      continue;
    }
    layouts[stage.name] = with_last(plain_order(stage), *axis);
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
