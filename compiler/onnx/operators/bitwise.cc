// Operators on the bits of numbers.

#include "compiler/onnx/operators.h"
#include "compiler/onnx/tensors.h"

namespace tunefarm::importer {
namespace {

Outputs on_bits(const Node& node, Op op) {
  const Operand& other = node.input_like(1);
  return node.define("bits", common_shape(node), [&](const Point& p) {
    return binary(op, node.input(0).broadcast_at(p), other.broadcast_at(p));
  });
}

Outputs bit_shift(const Node& node) {
  const bool is_left = node.choice("direction", {"RIGHT", "LEFT"}) == "LEFT";
  return on_bits(node, is_left ? Op::shift_left : Op::shift_right);
}

Outputs bit_not(const Node& node) {
  return mapped(node, "bits", [](const Expr& x) {
    return binary(Op::bit_xor, x, integer_literal(x.type(), -1));
  });
}

Outputs bit_cast(const Node& node) {
  const Type type = type_from_onnx(node.integer("to"));
  const auto stored = [](Type own) { return own == Type::boolean ? Type::uint8 : own; };
  if (node.input(0).narrow != nullptr) {
    throw InputError("tunefarm does not keep the bits of its input: {}", node.describe(0));
  }
  return mapped(node, "bits", [&](const Expr& x) {
    return cast(type, reinterpret(stored(type), cast(stored(node.given_type(0)), x)));
  });
}

}  // namespace

Operators bitwise_operators() {
  using enum Takes;
  using N = const Node&;
  return {
      {"BitCast",
       {bit_cast, 26, 1, convertibles, "to", "Not of floats of 8 bits, or anything narrower."}},
      {"BitShift", {bit_shift, 11, 2, integers, "direction", "Of unsigned integers."}},
      {"BitwiseAnd", {[](N n) { return on_bits(n, Op::bit_and); }, 18, 2, integers}},
      {"BitwiseNot", {bit_not, 18, 1, integers}},
      {"BitwiseOr", {[](N n) { return on_bits(n, Op::bit_or); }, 18, 2, integers}},
      {"BitwiseXor", {[](N n) { return on_bits(n, Op::bit_xor); }, 18, 2, integers}},
  };
}

}  // namespace tunefarm::importer
