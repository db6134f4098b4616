#pragma once

#include "compiler/onnx/operators.h"

/// Searching and sorting along the rows of a matrix. A stage can only gather, so each of these is a
/// loop whose rounds do that for all elements at once.
namespace tunefarm::importer {

/// For each j below `count`, the first place at which the rising `totals` are over j.
Operand places_passing(const Node& node, const Operand& totals, const Expr& count);

/// The places at which `holds` does, among `length`.
Operand places_where(const Node& node, const Expr& length,
                     const std::function<Expr(const Expr&)>& holds);

/// An int32 or an int64 that orders as `x` does. NaN is the largest.
Expr order_key(const Expr& x);

/// The places of the keys from the least up, with equal ones in their own order.
Operand sorted_places(const Node& node, const Operand& keys);

/// The first `count` of those.
Operand least_places(const Node& node, const Operand& keys, const Expr& count);

/// The elements of `x` at `places`, row by row.
Operand picked(const Node& node, const Operand& x, const Operand& places);

}  // namespace tunefarm::importer
