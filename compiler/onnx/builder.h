#pragma once

#include <map>
#include <string>

#include "compiler/graph/module.h"
#include "compiler/onnx/extents.h"
#include "compiler/onnx/folder.h"
#include "compiler/onnx/operand.h"

namespace tunefarm::importer {

/// Adds tensors to a graph under fresh names. It throws InputError for one that is over a limit.
class ModuleBuilder {
 public:
  ModuleBuilder() = default;
  ModuleBuilder(const ModuleBuilder&) = delete;
  ModuleBuilder& operator=(const ModuleBuilder&) = delete;

  /// A variable for a symbolic dimension of the model.
  Expr add_size(const std::string& name, Range range);

  /// A dimension of the model that always equals `extent`, which it returns in normal form.
  Expr add_tie(const std::string& name, const Expr& extent);

  Operand add_input(const std::string& name, Type type, const Shape& shape);
  Operand add_weight(Type type, const Shape& shape, std::string bytes);

  /// `stage.name` is the stage's role, such as "conv". Its axes may be empty.
  Operand add_stage(Stage stage);

  void add_output(const std::string& name, const Operand& value);
  void add_check(IndexCheck check);

  /// The graph, without what no output needs. The builder is spent.
  Module finish();

  /// The elements of a weight. Any other tensor has none.
  std::vector<double> numbers_in(const Operand& operand) const;

  /// Whether it depends on the model's inputs, and is none of them.
  bool is_computed_in_runs(const Operand& operand) const;

  const Ranges& sizes() const { return sizes_; }
  ConstantFolder& folder() { return folder_; }
  Expr canonical(const Expr& extent) { return extents_.canonical(extent); }

  /// "seq + 1" and "[batch, 3]", in the model's own names.
  std::string text(const Expr& extent) const;
  std::string text(const Shape& shape) const;

  void check_limits(const Shape& shape) const;

 private:
  Operand add_tensor(const std::string& role, Type type, const Shape& shape);
  void find_only_value(Operand& operand);

  Module module_;
  Ranges sizes_;
  Extents extents_{sizes_};
  ConstantFolder folder_{module_};
  std::map<std::string, std::string> varies_with_;  ///< As in Operand, by tensor.
  std::int64_t serial_ = 0;
};

}  // namespace tunefarm::importer
