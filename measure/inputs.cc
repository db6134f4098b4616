#include "measure/inputs.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "compiler/ir/codes.h"
#include "compiler/ir/contraction.h"
#include "compiler/ir/value.h"

namespace tunefarm::measure {
namespace {

struct Recipe {
  double scale = 1;
  double sign = 0;  ///< 0 for both.
  Range integers{1, 7};
  bool whole_range = false;  ///< Integers reach their type's ends, where routines saturate or wrap.
  std::optional<Range> indices = {};  ///< What it must keep to, if it serves as an index.
};

using Recipes = std::map<std::string, Recipe>;

/// The inputs that `expr` depends on, from left to right.
std::vector<std::string> inputs_behind(const Task& task, const Expr& expr) {
  std::vector<std::string> inputs;
  for (const Expr& access : reads_in(expr)) {
    if (const Stage* stage = find_stage(task, access.name())) {
      std::ranges::move(inputs_behind(task, stage->body), std::back_inserter(inputs));
    } else {
      inputs.push_back(access.name());
    }
  }
  return inputs;
}

/// Whether `expr` reads an input of one element, such as a scalar weight.
bool is_lone_input(const Task& task, const Expr& expr) {
  const auto input = std::ranges::find(task.inputs, expr.name(), &Input::name);
  return expr.op() == Op::read && input != task.inputs.end() &&
         most_elements(input->shape, ranges_of(task.sizes)) == 1;
}

/// The usual size of `expr`, if it is a sum of products of random bytes that nothing has scaled.
std::optional<double> unscaled_size(const Task& task, const Expr& expr) {
  constexpr double kProductOfBytes = 15'000;
  if (expr.op() == Op::cast || expr.op() == Op::sub) {
    return unscaled_size(task, expr[0]);
  }
  const Stage* stage = expr.op() == Op::read ? find_stage(task, expr.name()) : nullptr;
  if (stage == nullptr || !stage->reduces()) {
    return stage != nullptr ? unscaled_size(task, stage->body) : std::nullopt;
  }
  const auto terms = static_cast<double>(most_points(stage->reduction_axes, ranges_of(task.sizes)));
  return is_float(expr.type()) ? std::nullopt : std::optional(kProductOfBytes * std::sqrt(terms));
}

void adapt_to(const Expr& node, const Task& task, Recipes& recipes) {
  // A requantised sum must not saturate, or any value with its sign would pass.
  if (const auto size = node.op() == Op::mul && is_float(node.type()) ? unscaled_size(task, node[0])
                                                                      : std::nullopt) {
    if (const std::vector<std::string> inputs = inputs_behind(task, node[1]); !inputs.empty()) {
      recipes[inputs.back()].scale = 32 / *size;
    }
  }
  if (node.op() == Op::less || node.op() == Op::less_equal || node.op() == Op::equal) {
    for (const std::size_t side : {0, 1}) {  // Integers fall on both sides of a limit.
      const Range limit = range_of(node[side], ranges_of(task.sizes));
      for (const std::string& input : inputs_behind(task, node[1 - side])) {
        Range& range = recipes[input].integers;
        if (limit.low > -kMaxElements && limit.high < kMaxElements) {
          range = {std::min(range.low, 2 * limit.low), std::max(range.high, 2 * limit.high)};
        }
      }
    }
  }
  if (node.op() == Op::sqrt || node.op() == Op::log || node.op() == Op::pow) {
    for (const std::string& input : inputs_behind(task, node)) {
      recipes[input].sign = 1;
    }
  }
  if ((node.op() == Op::min || node.op() == Op::max) && is_lone_input(task, node[1])) {
    // The bounds of a clip lie on both sides of zero, so that some values get through.
    recipes[node[1].name()].sign = node.op() == Op::min ? 1 : -1;
  }
  for (std::size_t axis = 0; node.op() == Op::read && axis < node.operands().size(); ++axis) {
    for (const std::string& input : inputs_behind(task, node[axis])) {
      const Range extent =
          range_of(find_tensor(task, node.name())->shape[axis], ranges_of(task.sizes));
      std::optional<Range>& range = recipes[input].indices;
      range = {0, std::min(range.value_or(Range{}).high, extent.low - 1)};
    }
  }
}

Recipes recipes_for(const Task& task) {
  Recipes recipes;
  for (const Stage& stage : task.stages) {
    visit(stage.body, [&](const Expr& node) { adapt_to(node, task, recipes); });
    if (sums_products(stage)) {
      const std::vector<std::string> inputs = inputs_behind(task, stage.body);
      const auto terms =
          static_cast<double>(most_points(stage.reduction_axes, ranges_of(task.sizes)));
      if (!inputs.empty() && is_float(stage.body.type())) {
        recipes[inputs.back()].scale = 1 / std::sqrt(terms);
      }
      for (const std::string& input : inputs) {
        recipes[input].whole_range |=
            !is_float(stage.body.type()) || is_byte(find_tensor(task, input)->type);
      }
    }
  }
  for (const Input& input : task.inputs) {
    Recipe& recipe = recipes[input.name];
    recipe.whole_range = (recipe.whole_range || !task.intrinsics.empty()) && !recipe.indices &&
                         !is_float(input.type) && input.type != Type::int64;
  }
  return recipes;
}

/// The high half of a linear congruential generator: plenty here, and fast for megabytes.
std::uint32_t next_random(std::uint64_t& state) {
  state = state * 6364136223846793005U + 1442695040888963407U;
  return state >> 32;
}

void fill(const Buffer& buffer, Type type, const Recipe& recipe, std::uint64_t state) {
  const Range range =
      type == Type::boolean ? Range{0, 1} : recipe.indices.value_or(recipe.integers);
  const std::int64_t count = buffer.size() / bytes_of(type);
  for (std::int64_t position = 0; position < count; ++position) {
    const std::uint32_t bits = next_random(state);
    const double sign = recipe.sign != 0 ? recipe.sign : 1 - 2.0 * (bits & 1);
    const auto real = static_cast<float>(sign * recipe.scale * (0.5 + bits * 0x1p-32));
    if (type == Type::float32) {  // There are megabytes of these.
      std::memcpy(buffer.data() + position * sizeof real, &real, sizeof real);
    } else if (recipe.whole_range) {
      const std::uint32_t kind = next_random(state) % 8;
      store_value(type, buffer.data(), position,
                  {kind > 1 ? wrap(type, bits) : (kind == 0 ? lowest(type) : highest(type))});
    } else {
      const std::int64_t whole =
          is_float(type) ? 0
                         : std::min(range.low + bits % (range.high - range.low + 1), highest(type));
      store_value(type, buffer.data(), position, {whole, real});
    }
  }
}

}  // namespace

std::vector<Buffer> seeded_inputs(const Task& task,
                                  const std::function<bool(const Input&)>& wanted) {
  Recipes recipes = recipes_for(task);
  std::vector<Buffer> buffers;
  for (const Input& input : task.inputs) {
    buffers.emplace_back(!wanted || wanted(input) ? most_bytes(input, ranges_of(task.sizes)) : 0);
    fill(buffers.back(), input.type, recipes[input.name], buffers.size() * 0x9e3779b97f4a7c15U);
  }
  return buffers;
}

}  // namespace tunefarm::measure
