#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "compiler/onnx/builder.h"
#include "support/error.h"
#include "support/file.h"

namespace tunefarm::onnx {
class GraphProto;
class NodeProto;
}  // namespace tunefarm::onnx

namespace tunefarm::importer {

using Inputs = std::vector<std::optional<Operand>>;

/// The element at a point of a tensor that is being defined.
using Formula = std::function<Expr(const Point&)>;

/// What an operator's importer sees of its node.
///
/// Complaints are thrown as InputError. The first line says what is wrong, and any further one what
/// would work. The caller adds the file, the node, and what its inputs are and where they come
/// from.
class Node {
 public:
  struct Setting {
    ModuleBuilder& builder;
    const Path& folder;  ///< Of the model's external data.
    std::int64_t opset;
    std::string label;  ///< "Conv 'stem'".
    std::function<Outputs(onnx::GraphProto&, const Outputs& inputs)> import_graph;
  };

  Node(onnx::NodeProto& proto, Inputs inputs, Setting setting);

  std::int64_t opset() const { return setting_.opset; }
  ModuleBuilder& builder() const { return setting_.builder; }
  const std::string& label() const { return setting_.label; }

  /// What is to take the place of one of the node's inputs, which messages go on naming.
  struct StandIn {
    std::size_t input;
    std::optional<Operand> operand;
  };

  /// An input as it is seen now, if there is one.
  StandIn stand_in(std::size_t index) const;

  /// The same node with just these inputs, as another operator is to see it.
  Node with_inputs(const std::vector<StandIn>& inputs) const;

  /// The same node with `operand` in the place of one input.
  Node with_input(std::size_t index, Operand operand) const;

  /// From here on, halves are seen as float32.
  void widen_inputs();

  /// The half that one of the inputs stands for, if any does.
  std::optional<Type> unrounded_type() const;

  /// `result`, which if it is float32 stands for the half that the model gives input `index`.
  Operand typed_like(std::size_t index, Operand result) const;

  /// The type that the model gives an input.
  Type given_type(std::size_t index) const;

  std::size_t input_count() const { return inputs_.size(); }
  std::size_t output_count() const;
  bool wants_output(std::size_t index) const;

  bool has_input(std::size_t index) const;
  const Operand& input_or_sequence(std::size_t index) const;
  const Operand& input(std::size_t index) const;
  const Operand& float_input(std::size_t index) const;
  const Operand& index_input(std::size_t index) const;

  /// An input that must have the type of input `model`.
  const Operand& input_like(std::size_t index, std::size_t model = 0) const;

  /// These say whether an input has that shape, and from here on it has. Where that hangs on the
  /// sizes, the model comes to take only those at which it does, or else each run checks it.
  bool fit(std::size_t index, const Shape& shape) const;
  bool fit_axis(std::size_t index, std::size_t axis, const Expr& extent) const;
  bool fit_at_least(std::size_t index, std::size_t axis, std::int64_t least) const;

  /// The same for a shape that broadcasts to this one.
  bool fit_within(std::size_t index, const Shape& shape) const;

  /// The same for an axis each of two inputs, which must be equal.
  bool match(std::size_t one, std::size_t its_axis, std::size_t other,
             std::size_t other_axis) const;

  /// The shape that these inputs broadcast to, but for their `last` axes, if there is one.
  std::optional<Shape> broadcast(const std::vector<std::size_t>& indices,
                                 std::int64_t last = 0) const;

  /// The one element of an input, which may be known only at run time.
  Expr scalar(std::size_t index) const;

  /// The elements of an input that is a weight. Any other has none.
  std::vector<double> stored_numbers(std::size_t index) const;

  /// The elements of an input that is a list of a fixed length. Each is a literal or a formula of
  /// the sizes if that can be worked out now, and otherwise reads the input.
  std::vector<Expr> values(std::size_t index) const;

  /// The same as int64, in normal form.
  Shape indices(std::size_t index) const;

  /// Those as extents, and as numbers that must be known now.
  Shape sizes(std::size_t index) const;
  Integers known_integers(std::size_t index) const;

  /// Any int64 as an extent. Unless it is a formula of the sizes, a run works it out. A run fails
  /// if it is negative. It is known not to exceed `most`.
  Expr extent(const Expr& value, const std::optional<Expr>& most = {}) const;

  /// Makes it an error, now or in a run, for `condition` not to hold.
  void require(const Expr& condition, const std::string& complaint) const;

  /// A list that is an attribute in older opsets, and input `index` from opset `since` on, as
  /// `indices` gives it.
  std::optional<Shape> list(const std::string& attribute, std::size_t index,
                            std::int64_t since) const;

  /// "'v'", and "'v' is float32[64, 1024]".
  std::string name(std::size_t index) const;
  std::string describe(std::size_t index) const;

  std::vector<std::string> attributes() const;
  bool has(const std::string& attribute) const;
  std::int64_t integer(const std::string& attribute) const;
  std::int64_t integer(const std::string& attribute, std::int64_t otherwise) const;
  bool flag(const std::string& attribute) const { return integer(attribute, 0) != 0; }
  double real(const std::string& attribute, double otherwise) const;
  std::string text(const std::string& attribute) const;
  Integers integers(const std::string& attribute, const Integers& otherwise) const;
  std::vector<double> reals(const std::string& attribute) const;

  std::vector<std::string> texts(const std::string& attribute) const;

  /// The outputs of the graph in an attribute, which sees the names around the node.
  Outputs call(const std::string& attribute, const Outputs& inputs) const;

  /// A text that must be one of `options`, of which the first is the default.
  std::string choice(const std::string& attribute, const std::vector<std::string>& options) const;

  /// The tensor that a Constant or a ConstantOfShape holds.
  Operand constant_value() const;

  /// An axis that may count from the end, checked against `rank`. No axis may be listed twice.
  std::size_t axis(std::int64_t given, std::int64_t rank) const;
  Integers axes(const Shape& given, std::int64_t rank) const;

  /// `extent` in normal form, and its range.
  Expr simplified(const Expr& extent) const;
  Range range(const Expr& extent) const;
  Expr product(const Shape& extents) const;

  /// An extent that must not be symbolic. `what` names it.
  std::int64_t fixed(const Expr& extent, std::string_view what) const;

  Operand define(Stage stage) const { return builder().add_stage(std::move(stage)); }
  Operand define(const std::string& role, const Shape& shape, const Formula& formula) const;

 private:
  onnx::NodeProto& proto_;
  Inputs given_;
  mutable Inputs inputs_;
  std::vector<std::size_t> places_;  ///< Of those, among the inputs in the model.
  Setting setting_;
};

}  // namespace tunefarm::importer
