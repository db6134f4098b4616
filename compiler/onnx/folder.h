#pragma once

#include <map>
#include <optional>
#include <string>

#include "compiler/graph/module.h"
#include "compiler/onnx/limits.h"
#include "compiler/onnx/operand.h"

namespace tunefarm::importer {

/// Works out single elements of tensors that follow from weights and shapes, as literals or as
/// expressions of the sizes and of their own indices. It evaluates the very stages that would run,
/// so shape arithmetic works through every operator, and none has a second implementation.
class ConstantFolder {
 public:
  using Weights = std::map<std::string, std::string*>;

  /// All must outlive this. `program` may only grow, and `sizes` may only get narrower.
  ConstantFolder(const Task& program, const Weights& weights, const Ranges& sizes)
      : program_(program), weights_(weights), sizes_(sizes) {}

  /// `expr` without its reads. Nothing if that needs an input's values, or is over the limits.
  std::optional<Expr> fold(const Expr& expr);

  /// The same for a value that is only nice to know. It takes few steps, from a fund of their own.
  std::optional<Expr> fold_if_quick(const Expr& expr);

 private:
  struct Unknown {};

  std::optional<Expr> fold(const Expr& expr, std::int64_t steps);
  Expr evaluate(const Expr& expr, int depth);
  Expr operate(const Expr& expr) const;
  Expr weight_element(const Expr& access) const;
  Expr stage_element(const Stage& stage, const Expr& access, int depth);

  const Task& program_;
  const Weights& weights_;
  const Ranges& sizes_;
  std::map<std::string, std::size_t> inputs_;  ///< Positions in the program.
  std::map<std::string, std::size_t> stages_;
  std::map<Expr, Expr> elements_;
  std::int64_t steps_left_ = 0;  ///< For the value at hand.
  std::int64_t fund_ = kMaxFoldingSteps;
  std::int64_t quick_fund_ = kMaxFoldingSteps;
};

/// A folded value of any type as plain index arithmetic, if it is always that whole number.
/// Exporters often pass sizes through int32 or float32.
std::optional<Expr> as_index(const Expr& folded, const Ranges& sizes);

}  // namespace tunefarm::importer
