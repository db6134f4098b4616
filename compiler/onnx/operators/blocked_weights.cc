// Weights of a few bits, packed into bytes, with a scale for each block of them.

#include <array>

#include "compiler/onnx/operators/coding.h"
#include "compiler/onnx/operators/lookup.h"
#include "compiler/onnx/tensors.h"
#include "support/basics.h"

namespace tunefarm::importer {
namespace {

std::int64_t bits_of(const Node& node) {
  const std::int64_t bits = node.integer("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8) {
    throw InputError("bits is {}, but must be 2, 4 or 8", bits);
  }
  return bits;
}

std::int64_t checked_block(std::int64_t block) {
  if (block < 16 || block > kMaxElements || (block & (block - 1)) != 0) {
    throw InputError("block_size is {}, but must be a power of two, and at least 16", block);
  }
  return block;
}

/// Input `index` in `shape`. Writers differ in how they group its axes.
Operand regrouped(const Node& node, std::size_t index, const Shape& shape) {
  node.builder().check_limits(shape);
  if (node.product(node.input(index).shape) != node.product(shape)) {
    throw InputError("its input {}, but its other inputs and attributes call for {}",
                     node.describe(index), node.builder().text(shape));
  }
  return reshaped(node, node.input(index), shape);
}

/// The int32 at `point`, of those that `bytes` packs along its last axis.
Expr packed_at(const Operand& bytes, const Point& point, std::int64_t bits) {
  const Expr& place = point.back();
  return bit_field(bytes.at(with_axis(point, point.size() - 1, place / (8 / bits))), place, bits);
}

/// Input `codes` packs a tensor of `shape` along its last axis, in rows of so many bytes. This
/// gives the float at each of its points.
Formula unpacked(const Node& node, std::size_t codes, const Shape& shape, const Expr& row_bytes,
                 std::int64_t block) {
  constexpr std::size_t kScales = 2;
  constexpr std::size_t kZeros = 3;
  const std::int64_t bits = bits_of(node);
  const std::size_t last = shape.size() - 1;
  const std::int64_t blocks = ceil_div(node.fixed(shape.back(), "its last extent"), block);
  const Shape per_block = with_axis(shape, last, blocks);
  if (node.input(codes).type != Type::uint8) {
    throw InputError("its input {}, but packed weights must be uint8", node.describe(codes));
  }
  const Operand bytes = regrouped(node, codes, with_axis(shape, last, row_bytes));
  check_scale(node, kScales);
  const Operand scales = regrouped(node, kScales, per_block);
  std::optional<Operand> zeros;
  if (node.has_input(kZeros) && node.input(kZeros).type == Type::uint8) {
    const Operand packed =
        regrouped(node, kZeros, with_axis(shape, last, ceil_div(blocks * bits, 8)));
    zeros = node.define("zero", per_block, [&](const Point& p) {
      return cast(Type::uint8, packed_at(packed, p, bits));
    });
  } else if (node.has_input(kZeros)) {
    node.float_input(kZeros);
    zeros = regrouped(node, kZeros, per_block);
  }
  return [=](const Point& p) {
    const Point own = with_axis(p, last, p.back() / block);
    const Expr zero = zeros ? zeros->at(own) : integer_literal(Type::int32, 1 << (bits - 1));
    return (cast(Type::float32, packed_at(bytes, p, bits)) - converted(Type::float32, zero)) *
           scales.at(own);
  };
}

Outputs matmul_of_bits(const Node& node) {
  constexpr std::size_t kBias = 5;
  if (node.has_input(4)) {
    throw InputError("tunefarm lacks its input g_idx\nquantise the model with no reordering");
  }
  const Shape shape{node.integer("N"), node.integer("K")};
  node.builder().check_limits(shape);
  const std::int64_t block = checked_block(node.integer("block_size"));
  const Formula weight =
      unpacked(node, 1, shape, round_up(shape[1].integer(), block) * bits_of(node) / 8, block);
  const Operand b = node.define("dequantize", {shape[1], shape[0]},
                                [&](const Point& p) { return weight({p[1], p[0]}); });
  const Operand y = as("MatMul", node, {{0, node.input(0)}, {1, b}});
  return node.has_input(kBias) ? as("Add", node, {{0, y}, {kBias, node.input_like(kBias)}}) : y;
}

/// What the sixteen codes of bitsandbytes stand for: a float of four bits, or a normal quantile.
constexpr std::array<std::array<double, 16>, 2> kLevels{{
    {0, 1.0 / 192, 2.0 / 3, 1, 1.0 / 3, 0.5, 1.0 / 6, 0.25, -0.0, -1.0 / 192, -2.0 / 3, -1,
     -1.0 / 3, -0.5, -1.0 / 6, -0.25},
    {-1, -0.696192801, -0.525073051, -0.394917488, -0.284441382, -0.18477343, -0.0910500363, 0,
     0.0795802996, 0.160930201, 0.246112302, 0.337915242, 0.440709829, 0.562617004, 0.722956836, 1},
}};

/// Its blocks run on from one row of the weights into the next, and a byte's high half comes first.
Outputs matmul_of_levels(const Node& node) {
  const std::int64_t kind = node.integer("quant_type");
  if ((kind != 0 && kind != 1) || node.integer("transB", 1) != 1 ||
      node.input(1).type != Type::uint8) {
    throw InputError("it takes uint8 weights, a quant_type of 0 or 1, and a transB of 1");
  }
  const std::int64_t depth = node.integer("K");
  const std::int64_t width = node.integer("N");
  node.builder().check_limits({depth, width});
  const std::int64_t block = checked_block(node.integer("block_size"));
  const bool has_rows = depth % block == 0;
  const std::int64_t length = has_rows ? depth : depth * width;
  const Operand bytes = regrouped(node, 1, {has_rows ? width : 1, ceil_div(length, 2)});
  check_scale(node, 2);
  const Operand scales = regrouped(node, 2, {has_rows ? width : 1, ceil_div(length, block)});
  Shape ends;
  std::vector<Expr> levels;
  for (const double level : kLevels.at(kind)) {
    levels.push_back(literal(Type::float32, level));
    ends.push_back(integer_literal(Type::int32, std::ssize(levels)));
  }
  const Operand b = node.define("dequantize", {depth, width}, [&](const Point& p) {
    const Expr row = has_rows ? p[1] : 0;
    const Expr place = has_rows ? p[0] : p[1] * depth + p[0];
    const Expr code = bit_field(bytes.at({row, place / 2}), place + 1, 4);
    return piecewise(code, ends, levels) * scales.at({row, place / block});
  });
  return as("MatMul", node, {{0, node.input(0)}, {1, b}});
}

Operand decoded_table(const Node& node) {
  const Operand& data = node.input(0);
  const std::size_t axis = node.axis(node.integer("quantize_axis", 1), data.rank());
  const std::int64_t block = checked_block(node.integer("block_size", 128));
  if (data.narrow != nullptr) {
    return dequantized(node, 0, {2, 3, axis, block});
  }
  if (axis + 1 != data.shape.size()) {
    throw InputError("quantize_axis is {}, but bytes are packed along their last axis", axis);
  }
  const Shape shape =
      with_axis(data.shape, axis, node.simplified(data.shape[axis] * (8 / bits_of(node))));
  return node.define("dequantize", shape, unpacked(node, 0, shape, data.shape[axis], block));
}

Outputs gather_blocks(const Node& node) {
  const Node plain = node.with_inputs({{0, decoded_table(node)}, node.stand_in(1)});
  return node.typed_like(2, gathered(plain, node.integer("gather_axis", 0)));
}

}  // namespace

Operators blocked_weight_operators() {
  return {
      {"com.microsoft.GatherBlockQuantized",
       {gather_blocks, 1, 4, Takes::bytes, "bits block_size gather_axis quantize_axis"}},
      {"com.microsoft.MatMulBnb4",
       {matmul_of_levels, 1, 3, Takes::floats, "K N block_size quant_type training_mode transB"}},
      {"com.microsoft.MatMulNBits",
       {matmul_of_bits, 1, 6, Takes::floats, "K N accuracy_level bits block_size",
        "The data stays float32 at every `accuracy_level`. No `g_idx`."}},
  };
}

}  // namespace tunefarm::importer
