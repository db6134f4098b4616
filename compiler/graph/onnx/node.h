#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "compiler/graph/graph.h"
#include "support/error.h"
#include "support/file.h"

namespace onnx {
class NodeProto;
class TensorProto;
}  // namespace onnx

namespace tunefarm::importer {

using Shape = std::vector<std::int64_t>;

/// One of the model's tensors, as the program knows it.
struct Operand {
  std::string tensor;  ///< Its name in the program.
  Type type = Type::float32;
  Shape shape = {};
  const std::string* data = nullptr;  ///< Its bytes, if it is a weight.
  std::string origin = {};            ///< Where it comes from, for messages.

  std::int64_t rank() const { return std::ssize(shape); }

  /// The element at `indices`. A weight of one element becomes a literal.
  Expr at(std::vector<Expr> indices) const;

  /// Likewise, for a point of a larger tensor that this one is broadcast to.
  Expr broadcast_at(const std::vector<Expr>& point) const;
};

/// Adds tensors to a graph under fresh names.
class GraphBuilder {
 public:
  /// `folder` is where the model's external data is.
  explicit GraphBuilder(Path folder) : folder_(std::move(folder)) {}

  Operand add_input(Type type, const Shape& shape);
  Operand add_weight(Type type, const Shape& shape, std::string bytes);

  /// Takes the data out of `tensor`.
  Operand add_weight(onnx::TensorProto& tensor);

  /// `stage.name` is the stage's role, such as "conv".
  Operand add_stage(Stage stage);

  Graph& graph() { return graph_; }

 private:
  Operand add_tensor(const std::string& role, Type type, const Shape& shape);

  Path folder_;
  Graph graph_;
  std::int64_t serial_ = 0;
};

/// What an operator's importer sees of its node. Complaints are thrown as InputError, to which the
/// caller adds the file, the node and where its inputs come from.
class Node {
 public:
  Node(onnx::NodeProto& proto, std::int64_t opset, std::vector<std::optional<Operand>> inputs,
       GraphBuilder& builder)
      : proto_(proto), opset_(opset), inputs_(std::move(inputs)), builder_(builder) {}

  std::int64_t opset() const { return opset_; }
  GraphBuilder& builder() const { return builder_; }

  bool has_input(std::size_t index) const;
  const Operand& input(std::size_t index) const;
  const Operand& float_input(std::size_t index) const;

  /// The values of an input that must be an int64 constant.
  Shape constant_integers(std::size_t index) const;

  /// "'v' is float32[64, 1024]".
  std::string describe(std::size_t index) const;

  bool has(const std::string& attribute) const;
  std::int64_t integer(const std::string& attribute, std::int64_t otherwise) const;
  double real(const std::string& attribute, double otherwise) const;
  std::string text(const std::string& attribute, const std::string& otherwise) const;
  Shape integers(const std::string& attribute, const Shape& otherwise) const;

  /// The tensor that a Constant node holds.
  Operand constant_value() const;

  /// An axis that may count from the end, checked against `rank`.
  std::size_t axis(std::int64_t given, std::int64_t rank) const;

  Operand define(Stage stage) const { return builder_.add_stage(std::move(stage)); }

 private:
  onnx::NodeProto& proto_;
  std::int64_t opset_;
  std::vector<std::optional<Operand>> inputs_;
  GraphBuilder& builder_;
};

/// Axes for `shape`, named by its rank alone so that equal stages get equal texts.
std::vector<Axis> axes_for(const Shape& shape);

/// The shape that both broadcast to, if there is one.
std::optional<Shape> broadcast_shapes(const Shape& a, const Shape& b);

/// Saturates in place of overflowing.
std::int64_t element_count(const Shape& shape);

}  // namespace tunefarm::importer
