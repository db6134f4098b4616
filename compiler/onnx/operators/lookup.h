#pragma once

#include "compiler/onnx/node.h"

namespace tunefarm::importer {

/// Indices into one axis of one of a node's inputs.
struct Lookup {
  std::size_t axis;
  Shape shape;  ///< Of the points that `index` is defined on.
  Formula index;
  std::size_t data = 0;  ///< The numbers of the two inputs.
  std::size_t indices = 1;
};

/// The elements of an input that holds indices.
Formula indices_of(const Node& node, std::size_t input = 1);

/// Makes an index out of range an error, now if that can be told and otherwise in each run.
void check(const Node& node, const Lookup& lookup);

/// `index`, counted from the start and kept within `extent`.
Expr safe_index(const Expr& index, const Expr& extent);

/// A lookup for each place of the tuples along the last axis of input 1. They index input 0 from
/// axis `first` on.
std::vector<Lookup> tuple_lookups(const Node& node, std::int64_t first, std::int64_t length);

/// The lookup along the attribute `axis`, where input 1 has the axes of input 0.
Lookup element_lookup(const Node& node);

/// The slices of input 0 along an axis that input 1 picks.
Operand gathered(const Node& node, std::int64_t along);

}  // namespace tunefarm::importer
