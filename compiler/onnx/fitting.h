#pragma once

#include "compiler/onnx/node.h"

/// Makes shapes fit that algebra cannot show to. The model comes to take fewer sizes if that is
/// enough, and otherwise a run checks them. A tensor is then seen under its new shape, so that each
/// task is safe at all of its sizes, whether or not a run can come to them.
namespace tunefarm::importer {

/// Whether the two can be equal, as they then are from here on.
bool equate(const Node& node, const Expr& a, const Expr& b);

/// Nothing if no run can give `x` that shape.
std::optional<Operand> fitted(const Node& node, Operand x, const Shape& shape);
std::optional<Operand> fitted_at_least(const Node& node, const Operand& x, std::size_t axis,
                                       std::int64_t least);

/// Whether `a` is the better of two equal extents to keep.
bool is_plainer(const Node& node, const Expr& a, const Expr& b);

/// Gives the operands extents that are equal or 1, but for their `last` axes, and returns the shape
/// of all. Only an extent that a run computes may be 1 at times, and stretched.
std::optional<Shape> broadcast_together(const Node& node, const std::vector<Operand*>& operands,
                                        std::int64_t last = 0);

/// As Node::extent.
Expr as_extent(const Node& node, const Expr& value, const std::optional<Expr>& most);

/// Gives `size` the int64 `value`.
void assign(const Node& node, const Expr& size, const Expr& value);

}  // namespace tunefarm::importer
