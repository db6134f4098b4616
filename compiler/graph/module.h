#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "compiler/graph/script.h"

namespace tunefarm {

/// An output that is an input with more along one axis, as a decoder's present is its past.
struct Cache {
  std::size_t past = 0;
  std::size_t axis = 0;
  std::string spare;  ///< The size that is one more than the room that the caller leaves there.
};

/// An input or output of a model.
struct Port {
  std::string name;  ///< The model's own.
  Tensor tensor;     ///< Nameless if it never has elements, since no function holds such a tensor.
  std::map<std::size_t, std::string> axis_names = {};  ///< Those that the model gives.
  std::optional<Cache> cache = {};
};

/// All that the rules know of a target. A GPU has its own for fusing and rounding, and Arm's
/// processors multiply signed bytes best.
enum class Family : std::uint8_t { x86_64, aarch64, gpu };

/// A model's arithmetic as one big task, whose stages are its operators written out as tensor
/// expressions. Every rule that follows matches the structure of those stages, never an operator's
/// name. It holds no weights and none of the model's own names, so it is all that a farm sees.
struct Function {
  /// Its constant inputs are weights. A stage is named by its role and a serial number, as in
  /// `conv_12`.
  Task body;
  bool is_one_task = false;  ///< A person wrote it as one, so no rule may rewrite or split it.
  Family family = Family::x86_64;
};

/// An imported model, before any decision about it.
struct Module {
  Function function;  ///< Its outputs are those of the ports, and what actions read.
  Script script;
  std::map<std::string, std::string> weights;  ///< The bytes of each constant input.

  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<action::CheckIndex> checks;  ///< They come last, so that no kernel waits for them.

  /// Each size in the model's own names.
  Bindings size_names;

  /// What messages call the sizes that a run computes: "the number that NonZero 'found' finds".
  std::map<std::string, std::string> size_origins;

  /// Formulas of one size that are taken to be 0, but were tried at only some of its values.
  std::multimap<std::string, Expr> zeros;

  /// Any size that is 1 unless a run wants only the last token's logits, and then 0.
  std::string all_rows;

  /// What a user should know before a run finds it out.
  std::set<std::string> warnings;

  /// Tells its file from other models', whatever the sizes and the values of the weights.
  std::string fingerprint;
};

}  // namespace tunefarm
