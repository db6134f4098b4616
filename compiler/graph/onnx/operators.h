#pragma once

#include <map>
#include <string>

#include "compiler/graph/onnx/node.h"

/// Each operator's importer writes it out as stages, and returns its first output.
namespace tunefarm::importer {

struct Operator {
  Operand (*import)(const Node& node);
  std::size_t most_inputs;
};

using Operators = std::map<std::string, Operator>;

Operators pointwise_operators();
Operators product_operators();
Operators window_operators();
Operators shape_operators();

}  // namespace tunefarm::importer
