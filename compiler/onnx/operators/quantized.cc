// Operators on quantised tensors. Each is a float operator between a decoding and an encoding, and
// a later rule finds the sums of integers in that.

#include "compiler/onnx/operators/coding.h"
#include "compiler/onnx/tensors.h"

namespace tunefarm::importer {
namespace {

Scaling declared_scaling(const Node& node) {
  const std::int64_t block = node.integer("block_size", 0);
  if (block < 0 || block > kMaxElements) {
    throw InputError("block_size is {}, but must be from 0 to {}", block, kMaxElements);
  }
  return {1, 2, node.integer("axis", 1), block};
}

Outputs quantize(const Node& node) {
  const std::int64_t wanted = node.integer("output_dtype", 0);
  const Operand like = wanted == 0 ? Operand{"", Type::uint8} : empty_of_type(wanted);
  if (wanted != 0 && node.has_input(2) &&
      (node.input(2).type != like.type || node.input(2).narrow != like.narrow)) {
    throw InputError("its output_dtype is not the type of its zero point: {}", node.describe(2));
  }
  return quantized(node, node.input(0), declared_scaling(node), like);
}

Outputs dequantize(const Node& node) {
  Operand y = dequantized(node, 0, declared_scaling(node));
  if (const std::int64_t wanted = node.integer("output_dtype", 0); wanted != 0) {
    const Type type = type_from_onnx(wanted);
    if (!holds(Type::float32, type)) {
      throw InputError("its output_dtype is {}, but must be float32 or a half", name_of(type));
    }
    y.stands_for = is_half(type) ? std::optional(type) : std::nullopt;
  }
  return y;
}

Outputs dynamic_quantize(const Node& node) {
  return quantized_to_fit(node, node.input(0));
}

/// Input `codes`, decoded by the two after it.
Node::StandIn decoded_input(const Node& node, std::size_t codes,
                            std::optional<std::int64_t> axis = {}) {
  return {codes, dequantized(node, codes, {codes + 1, codes + 2, axis})};
}

/// Encodes `y` by input `scale` and the one after it.
Operand requantized(const Node& node, const Operand& y, std::size_t scale) {
  return quantized(node, y, {scale}, node.input(0));
}

/// A bias of int32 has the scale of a product of the node's first and fourth inputs.
Node::StandIn scaled_bias(const Node& node, std::size_t index, double factor = 1) {
  if (!node.has_input(index)) {
    return {index, std::nullopt};
  }
  const Operand& bias = node.input(index);
  const Operand& scales = node.input(4);
  const std::optional<Shape> shape = broadcast_shapes(bias.shape, scales.shape);
  if (bias.type != Type::int32 || !shape) {
    throw InputError("its bias {}, but must be int32, and fit the scale: {}", node.describe(index),
                     node.describe(4));
  }
  return {index, node.define("shift", *shape, [&](const Point& p) {
            return converted(Type::float32, bias.broadcast_at(p)) *
                   (node.scalar(1) * scales.broadcast_at(p) * literal(Type::float32, factor));
          })};
}

Outputs linear_conv(const Node& node) {
  return requantized(
      node,
      as("Conv", node, {decoded_input(node, 0), decoded_input(node, 3, 0), scaled_bias(node, 8)}),
      6);
}

Outputs linear_matmul(const Node& node) {
  return requantized(
      node, as("MatMul", node, {decoded_input(node, 0, -2), decoded_input(node, 3, -1)}), 6);
}

Outputs linear_gemm(const Node& node) {
  const Operand y = as("Gemm", node,
                       {decoded_input(node, 0), decoded_input(node, 3, node.flag("transB") ? 0 : 1),
                        scaled_bias(node, 6, node.real("alpha", 1))});
  return node.has_input(7) ? requantized(node, y, 7) : y;
}

Outputs linear_pair(const Node& node, const std::string& name) {
  return requantized(node, as(name, node, {decoded_input(node, 0), decoded_input(node, 3)}), 6);
}

Outputs linear_single(const Node& node, const std::string& name) {
  if (node.flag("channels_last")) {
    throw InputError(
        "tunefarm lacks channels_last\nsave the model before ONNX Runtime lays it out");
  }
  return requantized(node, as(name, node, {decoded_input(node, 0)}), 3);
}

Outputs linear_softmax(const Node& node) {
  const Operand x = *decoded_input(node, 0).operand;
  const auto first = static_cast<std::int64_t>(node.axis(node.integer("axis", -1), x.rank()));
  const Integers axes = axes_between(first, node.integer("opset") < 13 ? x.rank() : first + 1);
  return requantized(node, softmax_of(node, x, axes, Softmax::plain), 3);
}

Outputs linear_concat(const Node& node) {
  std::vector<Node::StandIn> parts{decoded_input(node, 2)};
  for (std::size_t index = 5; index < node.input_count(); index += 3) {
    parts.push_back(decoded_input(node, index));
  }
  return quantized(node, as("Concat", node, parts), {0}, node.input(2));
}

Outputs linear_where(const Node& node) {
  const Operand y =
      as("Where", node, {{0, node.input(0)}, decoded_input(node, 1), decoded_input(node, 4)});
  return quantized(node, y, {7}, node.input(1));
}

/// `a` times input 1, which is decoded by `scaling`, plus input `bias` if there is one.
Operand product_to_float(const Node& node, const Operand& a, const Scaling& scaling,
                         std::size_t bias) {
  const Operand y = as("MatMul", node, {{0, a}, {1, dequantized(node, 1, scaling)}});
  return node.has_input(bias) ? as("Add", node, {{0, y}, {bias, node.float_input(bias)}}) : y;
}

Outputs integer_matmul_to_float(const Node& node) {
  return product_to_float(node, dequantized(node, 0, {2, 4, -2}), {3, 5, -1}, 6);
}

Outputs dynamic_matmul(const Node& node) {
  const Outputs fitted = quantized_to_fit(node, node.input(0));
  const Node coded = node.with_inputs({{0, fitted[0]}, {0, fitted[1]}, {0, fitted[2]}});
  return product_to_float(node, dequantized(coded, 0, {1}), {2, 3, -1}, 4);
}

Outputs quantized_attention(const Node& node) {
  const Node plain = node.with_inputs({{0, dequantized(node, 0, {3, 6})},
                                       {1, dequantized(node, 1, {4, 7, -1})},
                                       node.stand_in(2),
                                       node.stand_in(5),
                                       node.stand_in(8)});
  return all_operators().at("com.microsoft.Attention").import(plain);
}

}  // namespace

Operators quantized_operators() {
  using enum Takes;
  using N = const Node&;
  constexpr std::string_view kCodes = "Codes have at most 16 bits.";
  constexpr std::string_view kFirst = "Channels come first.";
  return {
      {"DequantizeLinear", {dequantize, 10, 3, numbers, "axis block_size output_dtype"}},
      {"DynamicQuantizeLinear", {dynamic_quantize, 11, 1, floats}},
      {"QLinearConv",
       {linear_conv, 10, 9, bytes, "auto_pad dilations group kernel_shape pads strides"}},
      {"QLinearMatMul", {linear_matmul, 10, 8, bytes}},
      {"QuantizeLinear",
       {quantize, 10, 3, floats, "axis block_size output_dtype precision saturate", kCodes}},
      {"com.microsoft.DequantizeLinear", {dequantize, 1, 3, numbers, "axis"}},
      {"com.microsoft.DynamicQuantizeMatMul", {dynamic_matmul, 1, 5, floats}},
      {"com.microsoft.MatMulIntegerToFloat", {integer_matmul_to_float, 1, 7, bytes}},
      {"com.microsoft.QAttention",
       {quantized_attention, 1, 9, bytes, "mask_filter_value num_heads scale unidirectional"}},
      {"com.microsoft.QGemm", {linear_gemm, 1, 9, bytes, "alpha transA transB"}},
      {"com.microsoft.QLinearAdd", {[](N n) { return linear_pair(n, "Add"); }, 1, 8, bytes}},
      {"com.microsoft.QLinearAveragePool",
       {[](N n) { return linear_single(n, "AveragePool"); }, 1, 5, bytes,
        "auto_pad ceil_mode channels_last count_include_pad kernel_shape pads strides", kFirst}},
      {"com.microsoft.QLinearConcat", {linear_concat, 1, kMaxNodeOperands, floats, "axis"}},
      {"com.microsoft.QLinearGlobalAveragePool",
       {[](N n) { return linear_single(n, "GlobalAveragePool"); }, 1, 5, bytes, "channels_last",
        kFirst}},
      {"com.microsoft.QLinearLeakyRelu",
       {[](N n) { return linear_single(n, "LeakyRelu"); }, 1, 5, bytes, "alpha"}},
      {"com.microsoft.QLinearMul", {[](N n) { return linear_pair(n, "Mul"); }, 1, 8, bytes}},
      {"com.microsoft.QLinearSigmoid",
       {[](N n) { return linear_single(n, "Sigmoid"); }, 1, 5, bytes}},
      {"com.microsoft.QLinearSoftmax", {linear_softmax, 1, 5, bytes, "axis opset"}},
      {"com.microsoft.QLinearWhere", {linear_where, 1, 9, bools}},
      {"com.microsoft.QuantizeLinear", {quantize, 1, 3, floats, "axis", kCodes}},
  };
}

}  // namespace tunefarm::importer
