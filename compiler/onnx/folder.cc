#include "compiler/onnx/folder.h"

#include <algorithm>
#include <cmath>

#include "compiler/ir/affine.h"
#include "compiler/ir/value.h"

namespace tunefarm::importer {
namespace {

/// No real shape comes near this, and without it a chain of products would explode.
constexpr std::int64_t kMostOperations = 200;

std::optional<Value> value_of(const Expr& expr) {
  if (expr.op() == Op::cast && is_half(expr.type()) && expr[0].op() == Op::real) {
    return convert(Type::float32, expr.type(), {.real = expr[0].real()});
  }
  const bool is_literal = expr.op() == Op::integer || expr.op() == Op::real;
  return is_literal ? std::optional(Value{expr.integer(), expr.real()}) : std::nullopt;
}

Expr literal_of(Type type, const Value& value) {
  return is_float(type) ? literal(type, value.real) : integer_literal(type, value.integer);
}

/// `numerator / denominator`, exactly.
struct Fraction {
  Expr numerator;
  std::int64_t denominator = 1;
};

std::optional<Fraction> as_fraction(const Expr& expr, const Ranges& sizes) {
  constexpr std::int64_t kFinest = 1024;
  const bool scales = expr.op() == Op::mul || expr.op() == Op::div;
  if (expr.op() == Op::mul && expr[1].real() == -1) {  // As in a ceiling.
    const auto exact = as_fraction(expr[0], sizes);
    return exact ? std::optional(Fraction{0 - exact->numerator, exact->denominator}) : std::nullopt;
  }
  if (scales && is_float(expr.type()) && expr[1].op() == Op::real) {
    const auto whole = as_index(expr[0], sizes);
    const auto by = as_index(literal(expr.type(), expr[1].real() * kFinest), sizes);
    if (whole && by && by->integer() > 0) {
      return expr.op() == Op::mul ? Fraction{*whole * *by, kFinest}
                                  : Fraction{*whole * kFinest, by->integer()};
    }
  }
  const auto whole = as_index(expr, sizes);
  return whole ? std::optional(Fraction{*whole}) : std::nullopt;
}

std::optional<Expr> as_unchecked_index(const Expr& expr, const Ranges& sizes) {
  if (const auto value = value_of(expr)) {
    const bool whole = std::abs(value->real) < 0x1p62 && value->real == std::floor(value->real);
    return whole ? std::optional<Expr>(value->integer + std::llround(value->real)) : std::nullopt;
  }
  const Op op = expr.op();
  if (op == Op::variable) {
    return expr;
  }
  if (op == Op::floor || (op == Op::cast && !is_float(expr.type()) && is_float(expr[0].type()))) {
    const auto exact = as_fraction(expr[0], sizes);
    const bool rounds_down =
        exact && (op == Op::floor || range_of(exact->numerator, sizes).low >= 0);
    return rounds_down ? std::optional(exact->numerator / exact->denominator) : std::nullopt;
  }
  if (op == Op::cast) {
    return as_index(expr[0], sizes);
  }
  const bool divides = (op == Op::div || op == Op::mod) && !is_float(expr.type());
  if (divides || op == Op::add || op == Op::sub || op == Op::mul || op == Op::min ||
      op == Op::max) {
    const auto a = as_index(expr[0], sizes);
    const auto b = a ? as_index(expr[1], sizes) : a;
    return b ? std::optional(binary(op, *a, *b)) : std::nullopt;
  }
  return std::nullopt;
}

/// An axis of a weight whose index is no constant.
struct Run {
  Expr index;
  std::int64_t extent;
  std::int64_t stride;
};

/// The formula of the elements that `runs` reach, if they step evenly along each. Exporters store
/// the indices of a slice so.
std::optional<Expr> progression(const std::vector<Run>& runs,
                                const std::function<std::int64_t(std::int64_t)>& element) {
  const auto step = [&](const Run& run) {
    return wrapping_add(element(run.stride), wrapping_mul(element(0), -1));
  };
  const std::function<bool(std::size_t, std::int64_t, std::int64_t)> holds =
      [&](std::size_t depth, std::int64_t offset, std::int64_t expected) {
        bool all = element(offset) == expected;
        for (std::int64_t i = 0; all && depth < runs.size() && i < runs[depth].extent; ++i) {
          all = holds(depth + 1, offset + i * runs[depth].stride,
                      wrapping_add(expected, wrapping_mul(i, step(runs[depth]))));
        }
        return all;
      };
  Expr formula = element(0);
  for (const Run& run : runs) {
    formula = formula + run.index * step(run);
  }
  return holds(0, 0, element(0)) ? std::optional(formula) : std::nullopt;
}

}  // namespace

std::optional<Expr> as_index(const Expr& folded, const Ranges& sizes) {
  std::optional<Expr> index = as_unchecked_index(folded, sizes);
  if (!index || value_of(folded)) {
    return index;
  }
  const Type type = folded.type();
  const std::int64_t most = is_float(type) ? std::int64_t{1} << digits_of(type) : highest(type);
  const Expr simple = simplify(*index, sizes);
  const Range range = range_of(simple, sizes);
  const bool fits = range.low >= (is_unsigned(type) ? 0 : -most) && range.high <= most;
  return fits ? std::optional(simple) : std::nullopt;
}

std::optional<Expr> ConstantFolder::fold(const Expr& expr) {
  std::optional<Expr> folded = fold(expr, fund_);
  fund_ = steps_left_;
  return folded;
}

std::optional<Expr> ConstantFolder::fold_if_quick(const Expr& expr) {
  constexpr std::int64_t kFewest = 2;  // Enough for a weight's own value.
  constexpr std::int64_t kMost = 256;
  const std::int64_t steps = std::clamp(quick_fund_, kFewest, kMost);
  std::optional<Expr> folded = fold(expr, steps);
  quick_fund_ -= steps - steps_left_;
  return folded;
}

std::optional<Expr> ConstantFolder::fold(const Expr& expr, std::int64_t steps) {
  for (std::size_t i = inputs_.size(); i < program_.inputs.size(); ++i) {
    inputs_.emplace(program_.inputs[i].name, i);
  }
  for (std::size_t i = stages_.size(); i < program_.stages.size(); ++i) {
    stages_.emplace(program_.stages[i].name, i);
  }
  steps_left_ = steps;
  try {
    return evaluate(expr, 0);
  } catch (const Unknown&) {
    return std::nullopt;
  }
}

Expr ConstantFolder::evaluate(const Expr& expr, int depth) {
  if (expr.operands().empty() && expr.op() != Op::read) {
    return expr;
  }
  if (--steps_left_ < 0 || depth > kMaxFoldingDepth) {
    throw Unknown{};
  }
  if (expr.op() == Op::select) {
    if (const auto known = evaluate(expr[0], depth + 1).constant()) {
      return evaluate(expr[*known != 0 ? 1 : 2], depth + 1);
    }
  }
  const Expr folded = map_operands(expr, [&](const Expr& e) { return evaluate(e, depth + 1); });
  if (folded.op() != Op::read) {
    return operate(folded);
  }
  const auto stage = stages_.find(folded.name());
  if (stage == stages_.end()) {
    return weight_element(folded);
  }
  if (!elements_.contains(folded)) {
    elements_.emplace(folded, stage_element(program_.stages[stage->second], folded, depth));
  }
  return elements_.at(folded);
}

Expr ConstantFolder::operate(const Expr& expr) const {
  const Op op = expr.op();
  const auto a = value_of(expr[0]);
  const auto b = value_of(expr.operands().back());
  if (a && op == Op::reinterpret) {
    return literal_of(expr.type(), reinterpret(expr[0].type(), expr.type(), *a));
  }
  if (a && b && op != Op::select) {
    return literal_of(expr.type(), op == Op::cast ? convert(expr[0].type(), expr.type(), *a)
                                                  : apply(op, expr[0].type(), *a, *b));
  }
  if (expr.nodes() > kMostOperations) {
    throw Unknown{};
  }
  if (op == Op::less || op == Op::less_equal || op == Op::equal) {
    const auto left = as_index(expr[0], sizes_);
    const auto right = as_index(expr[1], sizes_);
    return simplify(left && right ? binary(op, *left, *right) : expr, sizes_);
  }
  return simplify(expr, sizes_);
}

Expr ConstantFolder::weight_element(const Expr& access) const {
  const Input& input = program_.inputs[inputs_.at(access.name())];
  if (!input.constant) {
    throw Unknown{};
  }
  std::int64_t position = 0;
  std::vector<Run> runs;
  for (std::size_t axis = 0; axis < input.shape.size(); ++axis) {
    const std::int64_t extent = input.shape[axis].integer();
    const std::int64_t index = access[axis].constant().value_or(0);
    if (index < 0 || index >= extent) {
      throw Unknown{};
    }
    position = position * extent + index;
    if (!access[axis].constant() && extent > 1) {
      const Shape inner =
          part(input.shape, static_cast<std::int64_t>(axis) + 1, std::ssize(input.shape));
      runs.push_back({access[axis], extent, most_elements(inner, {})});
    }
  }
  const char* bytes = weights_.at(input.name)->data();
  if (runs.empty()) {
    return literal_of(input.type, load_value(input.type, bytes, position));
  }
  const auto formula =
      is_float(input.type) ? std::nullopt : progression(runs, [&](std::int64_t offset) {
        return load_value(input.type, bytes, position + offset).integer;
      });
  if (!formula) {
    throw Unknown{};
  }
  return cast(input.type, *formula);
}

Expr ConstantFolder::stage_element(const Stage& stage, const Expr& access, int depth) {
  const Expr term = stage.at(access.operands());
  const auto is_fixed = [](const Axis& axis) { return axis.extent.constant().has_value(); };
  const std::int64_t terms = most_points(stage.reduction_axes, sizes_);
  if (!std::ranges::all_of(stage.reduction_axes, is_fixed) || terms > steps_left_) {
    throw Unknown{};
  }
  std::optional<Expr> total;
  for (std::int64_t number = 0; number < terms; ++number) {
    Bindings step;
    std::int64_t rest = number;
    for (const Axis& axis : stage.reduction_axes) {
      step.emplace(axis.name, rest % axis.extent.integer());
      rest /= axis.extent.integer();
    }
    steps_left_ -= 1 + term.nodes() / 8;  // Substituting is work too.
    const Expr next = evaluate(substitute(term, step), depth + 1);
    total = total ? operate(binary(stage.reducer, *total, next)) : next;
  }
  return *total;
}

}  // namespace tunefarm::importer
