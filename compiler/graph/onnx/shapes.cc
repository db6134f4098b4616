#include <algorithm>
#include <numeric>

#include "compiler/graph/onnx/operators.h"
#include "support/text.h"

namespace tunefarm::importer {
namespace {

Operand reshaped(const Node& node, const Shape& shape) {
  const Operand& x = node.input(0);
  if (shape == x.shape) {
    return x;
  }
  const std::vector<Axis> axes = axes_for(shape);
  const Expr position = row_major(variables_of(axes), {shape.begin(), shape.end()});
  std::vector<Expr> indices;
  std::int64_t stride = element_count(x.shape);
  for (const std::int64_t extent : x.shape) {
    stride /= extent;
    indices.push_back(position / stride % extent);
  }
  return node.define({"reshape", axes, x.at(indices)});
}

Operand reshape(const Node& node) {
  const Operand& x = node.input(0);
  const Shape wanted = node.constant_integers(1);
  if (wanted.size() > kMaxRank) {
    throw InputError("it asks for {} axes, and the limit is {}", wanted.size(), kMaxRank);
  }
  Shape shape = wanted;
  for (std::size_t axis = 0; axis < std::min(shape.size(), x.shape.size()); ++axis) {
    if (shape[axis] == 0 && node.integer("allowzero", 0) == 0) {
      shape[axis] = x.shape[axis];
    }
  }
  if (const auto open = std::ranges::find(shape, -1); open != shape.end()) {
    *open = 1;
    *open = floor_div(element_count(x.shape), element_count(shape));
  }
  if (element_count(shape) != element_count(x.shape) ||
      std::ranges::any_of(shape, [](std::int64_t extent) { return extent < 1; })) {
    throw InputError("the shape {} cannot hold exactly its input: {}", bracketed(wanted),
                     node.describe(0));
  }
  return reshaped(node, shape);
}

Operand flatten(const Node& node) {
  const Operand& x = node.input(0);
  const std::int64_t given = node.integer("axis", 1);
  const auto axis =
      static_cast<std::int64_t>(given == x.rank() ? given : node.axis(given, x.rank()));
  const std::int64_t rows = element_count({x.shape.begin(), x.shape.begin() + axis});
  return reshaped(node, {rows, element_count(x.shape) / rows});
}

Operand transpose(const Node& node) {
  const Operand& x = node.input(0);
  Shape reversed(x.shape.size());
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  const Shape perm = node.integers("perm", reversed);
  if (!std::ranges::is_permutation(perm, reversed)) {
    throw InputError("perm {} must list each axis once, but its input {}", bracketed(perm),
                     node.describe(0));
  }
  Shape shape;
  for (const std::int64_t axis : perm) {
    shape.push_back(x.shape[axis]);
  }
  const std::vector<Axis> axes = axes_for(shape);
  std::vector<Expr> indices(axes.size());
  for (std::size_t i = 0; i < axes.size(); ++i) {
    indices[perm[i]] = variable(axes[i].name);
  }
  return node.define({"transpose", axes, x.at(indices)});
}

Operand dropout(const Node& node) {
  if (node.has_input(2) &&
      node.input(2).broadcast_at(std::vector<Expr>(kMaxRank)).constant() != 0) {
    throw InputError("it is set up for training; export the model in evaluation mode");
  }
  return node.input(0);
}

}  // namespace

Operators shape_operators() {
  return {
      {"Constant", {[](const Node& node) { return node.constant_value(); }, 0}},
      {"Identity", {[](const Node& node) { return node.input(0); }, 1}},
      {"Dropout", {dropout, 3}},
      {"Flatten", {flatten, 1}},
      {"Reshape", {reshape, 2}},
      {"Transpose", {transpose, 1}},
  };
}

}  // namespace tunefarm::importer
