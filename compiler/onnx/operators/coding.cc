#include "compiler/onnx/operators/coding.h"

#include <algorithm>
#include <cmath>

#include "compiler/ir/codes.h"
#include "compiler/onnx/narrow.h"
#include "support/basics.h"

namespace tunefarm::importer {
namespace {

/// The element of input `index` for each point of `shape`.
Formula spread(const Node& node, std::size_t index, const Scaling& scaling, const Shape& shape) {
  Operand given = node.input(index);
  given.only_value.reset();
  const std::int64_t rank = std::ssize(shape);
  if (node.product(given.shape) == 1) {
    return [=](const Point&) { return given.at(Point(given.rank())); };
  }
  const char* role = index == scaling.scale ? "scale" : "zero point";
  if (!scaling.axis) {
    throw InputError("its {} {}, but must be one number", role, node.describe(index));
  }
  if (scaling.block == 0 && given.rank() == rank && rank > 1 &&
      broadcast_shapes(shape, given.shape) == shape) {
    return [=](const Point& p) { return given.broadcast_at(p); };
  }
  const std::size_t axis = node.axis(*scaling.axis, rank);
  const std::int64_t block = scaling.block;
  const Shape wanted =
      block == 0 ? Shape{shape[axis]}
                 : with_axis(shape, axis, node.simplified((shape[axis] + (block - 1)) / block));
  if (given.shape != wanted) {
    throw InputError("its {} {}, but must be one number, or {} for each {} along axis {} of {}",
                     role, node.describe(index), node.builder().text(wanted),
                     block == 0 ? "step" : fmt::format("block of {}", block), axis,
                     node.builder().text(shape));
  }
  return [=](const Point& p) {
    return given.at(block == 0 ? Point{p[axis]} : with_axis(p, axis, p[axis] / block));
  };
}

/// One that is all 0, for bytes of either sign, leaves less to compute. Any other stays a weight,
/// so that layers which differ only in it share their tasks.
Formula zero_of(const Node& node, const Scaling& scaling, const Shape& shape, Type type) {
  Formula element = [type](const Point&) { return literal(type, 0); };
  if (!node.has_input(scaling.zero)) {
    return element;
  }
  if (node.input(scaling.zero).type != type) {
    throw InputError("its zero point {}, but must be {} like its codes",
                     node.describe(scaling.zero), name_of(type));
  }
  element = spread(node, scaling.zero, scaling, shape);
  const std::vector<double> numbers = node.stored_numbers(scaling.zero);
  const bool is_plain = !numbers.empty() && (numbers[0] == 0 || std::abs(numbers[0]) == 128) &&
                        std::ranges::count(numbers, numbers[0]) == std::ssize(numbers);
  return is_plain ? [zero = literal(type, numbers[0])](const Point&) { return zero; } : element;
}

Operand extreme_of(const Node& node, const Operand& x, Op reducer) {
  const std::string role = reducer == Op::min ? "min" : "max";
  Operand rest = x;
  if (x.rank() > 1) {  // Threads share the rows.
    rest = reduced(node, {role, reducer, x.shape, {x.rank() - 1}, false},
                   [&](const Point& p) { return x.at(p); });
  }
  return reduced(node, {role, reducer, rest.shape, axes_between(0, rest.rank()), false},
                 [&](const Point& p) { return rest.at(p); });
}

/// A value that a run computes has been rounded on the way, so its ties mean nothing.
Expr code_for(const Node& node, const Operand& x, const Point& p, const Expr& zero,
              const Expr& scale) {
  return encoded({x.at(p), zero, scale, !node.builder().is_computed_in_runs(x)});
}

}  // namespace

void check_scale(const Node& node, std::size_t scale) {
  node.float_input(scale);
  for (const double number : node.stored_numbers(scale)) {
    if (!std::isfinite(number)) {
      throw InputError("its scale {} holds {}, but must be finite", node.name(scale), number);
    }
  }
}

Operand dequantized(const Node& node, std::size_t codes, const Scaling& scaling) {
  const Operand& x = node.input(codes);
  if (x.narrow == nullptr && (!holds(Type::int32, x.type) || x.type == Type::boolean)) {
    throw InputError("its input {}, but must be integers of at most 32 bits", node.describe(codes));
  }
  check_scale(node, scaling.scale);
  const Formula scale = spread(node, scaling.scale, scaling, x.shape);
  const Formula zero = zero_of(node, scaling, x.shape, x.type);
  return node.typed_like(scaling.scale, node.define("dequantize", x.shape, [&](const Point& p) {
    return is_float(x.type) ? (x.at(p) - zero(p)) * scale(p)
                            : decoded({x.at(p), zero(p), scale(p)});
  }));
}

Operand centered(const Node& node, std::size_t codes, std::size_t zero, std::int64_t axis) {
  const Operand& x = node.input(codes);
  if (!is_byte(x.type)) {
    throw InputError("its input {}, but it takes only int8 and uint8", node.describe(codes));
  }
  const Scaling scaling{codes, zero, axis < 0 ? std::nullopt : std::optional(axis)};
  const Formula offset = zero_of(node, scaling, x.shape, x.type);
  return offset(Point(x.rank())).constant() == 0
             ? x
             : node.define("center", x.shape,
                           [&](const Point& p) { return decoded({x.at(p), offset(p)}); });
}

Operand quantized(const Node& node, const Operand& x, const Scaling& scaling, const Operand& like) {
  const Operand& model = node.has_input(scaling.zero) ? node.input(scaling.zero) : like;
  const Narrow* narrow = model.narrow;
  if (narrow == nullptr &&
      (is_float(model.type) || model.type == Type::boolean || bytes_of(model.type) > 2)) {
    throw InputError(
        "its codes would be {}, but must be integers of at most 16 bits, or floats of at most 8",
        name_of(model.type));
  }
  check_scale(node, scaling.scale);
  const Formula scale = spread(node, scaling.scale, scaling, x.shape);
  if (contains(node.stored_numbers(scaling.scale), 0.0)) {
    throw InputError("its scale {} holds 0, which nothing can be divided by",
                     node.name(scaling.scale));
  }
  const Formula zero = zero_of(node, scaling, x.shape, model.type);
  Operand codes = node.define("quantize", x.shape, [&](const Point& p) {
    if (is_float(model.type)) {
      return narrow->rounded(x.at(p) / scale(p) + zero(p), node.integer("saturate", 1) != 0);
    }
    const Expr code = code_for(node, x, p, zero(p), scale(p));
    const double count = narrow != nullptr ? 1 << narrow->bits : 0;
    const double low = is_unsigned(model.type) ? 0 : -count / 2;
    return narrow != nullptr ? clamp(code, number(code, low), number(code, low + count - 1)) : code;
  });
  codes.narrow = narrow;
  return codes;
}

Outputs quantized_to_fit(const Node& node, const Operand& x) {
  const auto real = [](double value) { return literal(Type::float32, value); };
  const Expr low = minimum(extreme_of(node, x, Op::min).at({}), real(0));
  const Expr high = maximum(extreme_of(node, x, Op::max).at({}), real(0));
  const Operand scale =
      node.define({"scale", {}, select(equal(low, high), real(1), (high - low) / real(255))});
  const Operand zero =
      node.define({"zero", {}, cast(Type::uint8, unary(Op::round, real(0) - low / scale.at({})))});
  return {
      node.define("quantize", x.shape,
                  [&](const Point& p) { return code_for(node, x, p, zero.at({}), scale.at({})); }),
      scale, zero};
}

}  // namespace tunefarm::importer
