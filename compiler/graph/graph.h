#pragma once

#include <map>
#include <string>
#include <vector>

#include "compiler/ir/task.h"

namespace tunefarm {

/// A model as one big task, whose stages are its operators written out as tensor expressions.
/// Every rule that follows matches the structure of those stages, never an operator's name.
///
/// `program` holds no weights and none of the model's own names, so it is all that a farm sees.
struct Graph {
  /// Its constant inputs are the weights, and the others are the model's inputs, in order.
  /// A stage is named by its role and a serial number, as in `conv_12`.
  Task program;
  std::map<std::string, std::string> weights;  ///< The bytes of each constant input.

  /// The model's own names.
  std::vector<std::string> input_names;
  std::vector<std::string> output_names;
};

}  // namespace tunefarm
