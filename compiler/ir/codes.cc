#include "compiler/ir/codes.h"

#include <algorithm>
#include <cmath>

#include "compiler/ir/contraction.h"

namespace tunefarm {
namespace {

/// The zero point of `type` that `expr` has converted.
std::optional<Expr> zero_in(const Expr& expr, Type type) {
  if (expr.op() == Op::cast && expr[0].op() == Op::read && expr[0].type() == type) {
    return expr[0];
  }
  const double number = expr.op() == Op::real ? expr.real() : static_cast<double>(expr.integer());
  const bool fits = (expr.op() == Op::real || expr.op() == Op::integer) &&
                    number == std::floor(number) && number >= static_cast<double>(lowest(type)) &&
                    number <= static_cast<double>(highest(type));
  return fits ? std::optional(literal(type, number)) : std::nullopt;
}

}  // namespace

Expr decoded(const Coding& coding) {
  const Type wide = coding.scale ? Type::int32 : Type::int16;
  const Expr centred = cast(wide, coding.code) - converted(wide, coding.zero);
  return coding.scale ? cast(Type::float32, centred) * *coding.scale : centred;
}

std::optional<Coding> coding_in(const Expr& expr) {
  const bool is_scaled = expr.op() == Op::mul && expr[0].op() == Op::cast;
  const Expr& centred = is_scaled ? expr[0][0] : expr;
  if (centred.op() != Op::sub || centred[0].op() != Op::cast || centred[0][0].op() != Op::read ||
      !is_byte(centred[0][0].type()) || is_byte(centred.type())) {
    return std::nullopt;
  }
  const std::optional<Expr> zero = zero_in(centred[1], centred[0][0].type());
  const Coding found{centred[0][0], zero.value_or(0),
                     is_scaled ? std::optional(expr[1]) : std::nullopt};
  const bool has_its_type = expr.type() == (is_scaled ? Type::float32 : Type::int16);
  return zero && has_its_type && decoded(found) == expr ? std::optional(found) : std::nullopt;
}

Expr encoded(const Encoding& encoding) {
  const auto& [value, zero, scale, is_exact] = encoding;
  const Expr shift = converted(Type::float32, zero);
  return cast(zero.type(),
              is_exact ? unary(Op::round, value / scale) + shift
                       : unary(Op::round, value * (literal(Type::float32, 1) / scale) + shift));
}

std::optional<Encoding> encoding_in(const Expr& expr) {
  if (expr.op() != Op::cast || !is_byte(expr.type())) {
    return std::nullopt;
  }
  const bool is_exact = expr[0].op() != Op::round;
  const Expr& sum = is_exact ? expr[0] : expr[0][0];
  if (sum.op() != Op::add || sum[0].op() != (is_exact ? Op::round : Op::mul)) {
    return std::nullopt;
  }
  const Expr& quotient = is_exact ? sum[0][0] : sum[0][1];
  const std::optional<Expr> zero = zero_in(sum[1], expr.type());
  if (quotient.op() != Op::div || !zero) {
    return std::nullopt;
  }
  const Encoding found{is_exact ? quotient[0] : sum[0][0], *zero, quotient[1], is_exact};
  return encoded(found) == expr ? std::optional(found) : std::nullopt;
}

std::int64_t terms_at_once(const Task& task) {
  std::int64_t narrowest = 4;
  for (const Stage& stage : task.stages) {
    const Expr& body = stage.body;
    if (sums_products(stage) && body[0].op() == Op::cast && body[1].op() == Op::cast) {
      narrowest =
          std::min(narrowest, std::max(bytes_of(body[0][0].type()), bytes_of(body[1][0].type())));
    }
  }
  return 4 / narrowest;
}

std::optional<Expr> codes_of(const Stage& stage) {
  if (stage.reduces() || stage.body.type() != Type::float32) {
    return std::nullopt;
  }
  for (const Expr& access : reads_in(stage.body)) {
    const auto moves_it = [&](const Axis& axis) {
      return axis.extent == 1 || uses_variable(access, axis.name);
    };
    if (bytes_of(access.type()) < 4 && std::ranges::all_of(stage.axes, moves_it)) {
      return access;
    }
  }
  return std::nullopt;
}

}  // namespace tunefarm
