#pragma once

#include <map>
#include <string>
#include <vector>

#include "compiler/ir/task.h"

namespace tunefarm {

/// An input or output of a model.
struct Port {
  std::string name;  ///< The model's own.
  Tensor tensor;     ///< Nameless if it has no elements, since no function holds such a tensor.
  std::map<std::size_t, std::string> axis_names = {};  ///< Those that the model gives an output.
};

/// Indices that come from data are clamped, so that no kernel strays. A check tells the caller that
/// this happened: its stage is one int64, which is a bad index or else the lowest int64.
struct IndexCheck {
  std::string stage;
  std::string subject;  ///< "Gather 'embed': its input 'ids'"
  std::string limit;    ///< "axis 0 of 'table' has 100 entries"
};

/// Part of a model as one big task, whose stages are its operators written out as tensor
/// expressions. Every rule that follows matches the structure of those stages, never an operator's
/// name. It holds no weights and none of the model's own names, so it is all that a farm sees.
struct Function {
  /// Its constant inputs are weights. A stage is named by its role and a serial number, as in
  /// `conv_12`.
  Task body;
  bool is_one_task = false;  ///< A person wrote it as one, so no rule may rewrite or split it.
};

/// An imported model, before any decision about it.
struct Module {
  /// What a run calls. Its outputs are those of the ports and the checks.
  Function& entry() { return functions.front(); }
  const Function& entry() const { return functions.front(); }

  std::vector<Function> functions = std::vector<Function>(1);
  std::map<std::string, std::string> weights;  ///< The bytes of each constant input.

  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<IndexCheck> checks;

  /// For each of the entry's sizes, a variable of the name that the model gives it.
  Bindings size_names;

  /// The extents of inputs that are sums of sizes, and the names that the model gives them.
  std::map<Expr, std::string> ties;

  /// Tells its file from other models', whatever the sizes and the values of the weights.
  std::string fingerprint;
};

}  // namespace tunefarm
