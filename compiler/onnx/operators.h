#pragma once

#include <initializer_list>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/onnx/node.h"

/// Each operator's importer writes it out as stages, and returns its outputs.
namespace tunefarm::importer {

/// The types that an operator takes as its first input.
///
/// Arithmetic on halves is done in float32, and its first output stays unrounded. An operator that
/// takes `anything` only moves values, and sees halves unless one of its inputs is unrounded. One
/// that takes `convertibles` converts them, and sees its inputs as they are.
enum class Takes : std::uint8_t {
  floats,
  numbers,
  bools,
  numbers_or_bools,
  anything,
  convertibles,
  bytes,
  integers
};

struct Operator {
  Outputs (*import)(const Node& node);
  std::int64_t since;  ///< The oldest opset whose meaning the importer has.
  std::size_t most_inputs;
  Takes takes;
  std::string_view attributes = {};  ///< Of any version. A node with another is refused.
  std::string_view note = {};        ///< What is refused, for the manual.
};

using Operators = std::map<std::string, Operator>;

/// Those outside the standard domain go by names such as "com.microsoft.Gelu".
const Operators& all_operators();

/// Checks the node against the operator's entry, and imports it.
Outputs import_operator(const Operator& kind, Node& node);

/// "float32, float16".
std::string_view types_text(Takes takes);

Operators activation_operators();
Operators arithmetic_operators();
Operators attention_operators();
Operators einsum_operators();
Operators gather_operators();
Operators generator_operators();
Operators normalization_operators();
Operators product_operators();
Operators reduction_operators();
Operators resize_operators();
Operators scatter_operators();
Operators shape_operators();
Operators slice_operators();
Operators convolution_operators();
Operators pooling_operators();
Operators blocked_weight_operators();
Operators fused_attention_operators();
Operators fused_operators();
Operators quantized_operators();
Operators control_operators();
Operators sequence_operators();
Operators trigonometric_operators();
Operators bitwise_operators();
Operators selection_operators();
Operators ranking_operators();
Operators recurrent_operators();
Operators random_operators();
Operators loss_operators();
Operators sampling_operators();
Operators signal_operators();
Operators matrix_operators();
Operators rearranging_operators();
Operators decoder_operators();
Operators running_operators();

/// What several of those build on.

/// An input that lists some of `rank` axes.
struct AxesInput {
  std::size_t index;
  std::int64_t rank;
  bool is_ordered = false;
};

/// `import`, which needs those axes now. If only a run knows them, there is a branch for each
/// choice.
Outputs for_any_axes(const Node& node, const AxesInput& input,
                     const std::function<Outputs(const Node&)>& import);

/// `function` of each element of the first input.
Operand mapped(const Node& node, const std::string& role,
               const std::function<Expr(const Expr&)>& function);

/// `x` with its axes in that `order`, and with the axis `from` moved to be the axis `to`.
Operand transposed(const Node& node, const Operand& x, const Integers& order);
Operand moved(const Node& node, const Operand& x, std::int64_t from, std::int64_t to);

/// At each point along `axis`, the terms up to there, combined.
Operand running(const Node& node, const Operand& x, std::size_t axis, Op reducer);

/// The position of the first extreme along `axis`, which the result keeps or not.
Operand position_of(const Node& node, const Operand& x, std::size_t axis, Op reducer, bool keeps,
                    bool last = false);

/// The shape that all of the node's inputs broadcast to.
Shape common_shape(const Node& node);

/// The elements of `x`, in the same order, in `shape`.
Operand reshaped(const Node& node, const Operand& x, const Shape& shape);

/// `parts` differ only on `axis`.
Operand concatenated(const Node& node, const std::vector<Operand>& parts, std::size_t axis);

/// The same for all of the node's inputs, which it fits together, and the reverse for its first.
Operand joined_inputs(const Node& node, std::size_t axis);
Outputs split_input(const Node& node, std::size_t axis, Shape sizes);

/// The first output of the operator `name`, with the node's attributes and these inputs.
Operand as(const std::string& name, const Node& node, const std::vector<Node::StandIn>& inputs);

struct Reduction {
  std::string role;
  Op reducer = Op::add;
  Shape shape;  ///< Of the points that the terms are defined on.
  Integers axes;
  bool keep_axes = true;
};
Operand reduced(const Node& node, const Reduction& reduction, const Formula& term);

/// The mean of `term` over `axes` of `shape`.
Operand mean_of(const Node& node, const Shape& shape, const Integers& axes, bool keep_axes,
                const Formula& term);

enum class Softmax : std::uint8_t {
  plain,
  logarithm,
  zero_if_masked,  ///< A row that is all -inf gives zeros, and not NaN.
};
Operand softmax_of(const Node& node, const Operand& x, const Integers& axes, Softmax kind);

/// `number` in the type of `like`.
inline Expr number(const Expr& like, double number) {
  return literal(like.type(), number);
}

Expr absolute(const Expr& x);
Expr is_nan(const Expr& x);
/// The weight of a sample at `distance` in a cubic interpolation with the coefficient `a`.
Expr cubic_weight(const Expr& distance, double a);

/// `index` within an axis of `extent`.
inline Expr clamped(const Expr& index, const Expr& extent) {
  return clamp(index, 0, extent - 1);
}

Expr logistic(const Expr& x);
Expr soft_plus(const Expr& x);
Expr exponential_unit(const Expr& x, double alpha);

inline Expr either(const Expr& a, const Expr& b) {
  return binary(Op::logical_or, a, b);
}

Expr gelu_of(const Expr& x, bool exact);
Expr hard_sigmoid(const Expr& x, double alpha, double beta);
Expr leaky(const Expr& x, double alpha);
Expr swish_of(const Expr& x, double alpha);

/// Division as ONNX has it: integers round toward zero.
Expr quotient(const Expr& a, const Expr& b);

/// `values[i]` where `index` is from `ends[i - 1]` up to `ends[i]`.
Expr piecewise(const Expr& index, const Shape& ends, const std::vector<Expr>& values);

}  // namespace tunefarm::importer
