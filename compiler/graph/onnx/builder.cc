#include <algorithm>

#include "compiler/graph/onnx/node.h"
#include "compiler/ir/affine.h"
#include "compiler/ir/interpreter.h"
#include "support/text.h"

namespace tunefarm::importer {

Expr Operand::at(std::vector<Expr> indices) const {
  if (data != nullptr && element_count(shape) == 1) {
    const Value value = load_value(type, data->data(), 0);
    return is_float(type) ? literal(type, value.real) : integer_literal(type, value.integer);
  }
  return read(tensor, type, std::move(indices));
}

Expr Operand::broadcast_at(const std::vector<Expr>& point) const {
  std::vector<Expr> indices(point.end() - rank(), point.end());
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    indices[axis] = shape[axis] == 1 ? 0 : indices[axis];
  }
  return at(std::move(indices));
}

Operand GraphBuilder::add_tensor(const std::string& role, Type type, const Shape& shape) {
  return {fmt::format("{}_{}", role, serial_++), type, shape};
}

Operand GraphBuilder::add_input(Type type, const Shape& shape) {
  Operand operand = add_tensor("input", type, shape);
  graph_.program.inputs.push_back({{operand.tensor, type, {shape.begin(), shape.end()}}, false});
  return operand;
}

Operand GraphBuilder::add_weight(Type type, const Shape& shape, std::string bytes) {
  Operand operand = add_tensor("weight", type, shape);
  operand.data = &(graph_.weights[operand.tensor] = std::move(bytes));
  graph_.program.inputs.push_back({{operand.tensor, type, {shape.begin(), shape.end()}}, true});
  return operand;
}

Operand GraphBuilder::add_stage(Stage stage) {
  Shape shape;
  for (const Axis& axis : stage.axes) {
    shape.push_back(axis.extent.integer());
  }
  if (shape.size() > kMaxRank || element_count(shape) > kMaxElements) {
    throw InputError("its result {} is over the limit of {} axes or {} elements", bracketed(shape),
                     kMaxRank, kMaxElements);
  }
  Operand operand = add_tensor(stage.name, stage.body.type(), shape);
  stage.name = operand.tensor;
  stage.body = simplify(stage.body, ranges_of({}, stage));
  std::erase_if(stage.reduction_axes, [](const Axis& axis) { return axis.extent == 1; });
  graph_.program.stages.push_back(std::move(stage));
  return operand;
}

std::vector<Axis> axes_for(const Shape& shape) {
  const std::map<std::size_t, std::string> letters{{1, "i"}, {2, "ij"}, {3, "bij"}, {4, "nchw"}};
  const auto found = letters.find(shape.size());
  std::vector<Axis> axes;
  for (const std::int64_t extent : shape) {
    const std::size_t i = axes.size();
    axes.push_back(
        {found == letters.end() ? fmt::format("i{}", i) : found->second.substr(i, 1), extent});
  }
  return axes;
}

std::optional<Shape> broadcast_shapes(const Shape& a, const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  const Shape& shorter = a.size() >= b.size() ? b : a;
  auto extent = result.end() - std::ssize(shorter);
  for (const std::int64_t other : shorter) {
    if (*extent != other && *extent != 1 && other != 1) {
      return std::nullopt;
    }
    *extent = std::max(*extent, other);
    ++extent;
  }
  return result;
}

std::int64_t element_count(const Shape& shape) {
  return most_elements({shape.begin(), shape.end()}, {});
}

}  // namespace tunefarm::importer
