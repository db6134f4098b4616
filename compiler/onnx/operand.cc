#include "compiler/onnx/operand.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

namespace tunefarm::importer {

Expr Operand::at(Point indices) const {
  if (is_empty()) {
    return literal(type, 0);  // Whatever reads it is empty too, or never chooses it.
  }
  return only_value ? *only_value : read(tensor, type, std::move(indices));
}

Expr Operand::broadcast_at(const Point& point) const {
  Point indices(point.end() - rank(), point.end());
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    indices[axis] = shape[axis] == 1 ? 0 : indices[axis];
  }
  return at(std::move(indices));
}

std::vector<Axis> axes_for(const Shape& shape) {
  const std::map<std::size_t, std::string> letters{{1, "i"}, {2, "ij"}, {3, "bij"}, {4, "nchw"}};
  const auto found = letters.find(shape.size());
  std::vector<Axis> axes;
  for (const Expr& extent : shape) {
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
  for (const Expr& other : shorter) {
    if (*extent == 1) {
      *extent = other;
    } else if (*extent != other && other != 1) {
      return std::nullopt;
    }
    ++extent;
  }
  return result;
}

std::vector<Expr> part(const std::vector<Expr>& items, std::int64_t first, std::int64_t last) {
  return {items.begin() + first, items.begin() + std::max(first, last)};
}

std::vector<Expr> with_axis(std::vector<Expr> items, std::size_t axis, Expr item) {
  items.at(axis) = std::move(item);
  return items;
}

std::vector<Expr> joined(std::vector<Expr> front, const std::vector<Expr>& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

Integers axes_between(std::int64_t first, std::int64_t last) {
  Integers axes(std::max<std::int64_t>(last - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

}  // namespace tunefarm::importer
