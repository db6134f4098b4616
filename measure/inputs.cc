#include "measure/inputs.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace tunefarm::measure {
namespace {

struct Recipe {
  double scale = 1;
  bool positive = false;
  Range integers{1, 7};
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

void adapt_to(const Expr& node, const Task& task, Recipes& recipes) {
  if (node.op() == Op::sqrt) {
    for (const std::string& input : inputs_behind(task, node)) {
      recipes[input].positive = true;
    }
  }
  for (std::size_t axis = 0; node.op() == Op::read && axis < node.operands().size(); ++axis) {
    for (const std::string& input : inputs_behind(task, node[axis])) {
      const Range extent =
          range_of(find_tensor(task, node.name())->shape[axis], ranges_of(task.sizes));
      Range& range = recipes[input].integers;
      range = {0, std::min(range.low == 0 ? range.high : Range{}.high, extent.low - 1)};
    }
  }
}

Recipes recipes_for(const Task& task) {
  Recipes recipes;
  for (const Stage& stage : task.stages) {
    visit(stage.body, [&](const Expr& node) { adapt_to(node, task, recipes); });
    if (stage.reduces() && stage.reducer == Op::add && stage.body.op() == Op::mul) {
      const std::vector<std::string> inputs = inputs_behind(task, stage.body);
      const auto terms =
          static_cast<double>(most_points(stage.reduction_axes, ranges_of(task.sizes)));
      if (!inputs.empty()) {
        recipes[inputs.back()].scale = 1 / std::sqrt(terms);
      }
    }
  }
  return recipes;
}

/// The high half of a linear congruential generator: plenty here, and fast for megabytes.
std::uint32_t next_random(std::uint64_t& state) {
  state = state * 6364136223846793005U + 1442695040888963407U;
  return state >> 32;
}

void fill(const Buffer& buffer, Type type, const Recipe& recipe, std::uint64_t state) {
  const std::int64_t bytes = bytes_of(type);
  const Range range = type == Type::boolean ? Range{0, 1} : recipe.integers;
  for (std::byte* at = buffer.data(); at < buffer.data() + buffer.size(); at += bytes) {
    const std::uint32_t bits = next_random(state);
    if (is_float(type)) {
      const double sign = recipe.positive ? 1 : 1 - 2.0 * (bits & 1);
      const auto value = static_cast<float>(sign * recipe.scale * (0.5 + bits * 0x1p-32));
      std::memcpy(at, &value, sizeof value);
    } else {
      const std::int64_t value = range.low + bits % (range.high - range.low + 1);
      std::memcpy(at, &value, bytes);  // The low bytes come first.
    }
  }
}

}  // namespace

std::vector<Buffer> seeded_inputs(const Task& task) {
  Recipes recipes = recipes_for(task);
  std::vector<Buffer> buffers;
  for (const Input& input : task.inputs) {
    buffers.emplace_back(most_bytes(input, ranges_of(task.sizes)));
    fill(buffers.back(), input.type, recipes[input.name], buffers.size() * 0x9e3779b97f4a7c15U);
  }
  return buffers;
}

}  // namespace tunefarm::measure
