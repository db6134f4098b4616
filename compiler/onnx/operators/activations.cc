// Functions of one tensor, element by element.

#include <limits>
#include <numbers>

#include "compiler/ir/syntax.h"
#include "compiler/onnx/narrow.h"
#include "compiler/onnx/operators.h"
#include "compiler/onnx/tensors.h"

namespace tunefarm::importer {
namespace {

Expr negated(const Expr& x) {
  return x * number(x, -1);
}

template <Op kFunction>
Outputs plain(const Node& node) {
  const std::string role(syntax::find(syntax::kFunctions, kFunction)->text);
  return mapped(node, role, [](const Expr& x) { return unary(kFunction, x); });
}

Outputs abs(const Node& node) {
  return mapped(node, "abs", absolute);
}

Outputs neg(const Node& node) {
  return mapped(node, "neg", negated);
}

Outputs logical_not(const Node& node) {
  return mapped(node, "not", negation);
}

Outputs nan_test(const Node& node) {
  return mapped(node, "isnan", is_nan);
}

Outputs infinity_test(const Node& node) {
  return mapped(node, "isinf", [&](const Expr& x) {
    const auto is = [&](const char* attribute, double sign) {
      return all_of({integer_literal(Type::boolean, node.integer(attribute, 1)),
                     equal(x, number(x, sign * std::numeric_limits<double>::infinity()))});
    };
    return binary(Op::logical_or, is("detect_negative", -1), is("detect_positive", 1));
  });
}

Outputs sign(const Node& node) {
  return mapped(node, "sign", [](const Expr& x) {
    const Expr zero = number(x, 0);
    return select(less(zero, x), number(x, 1), select(less(x, zero), number(x, -1), x));
  });
}

Outputs ceil(const Node& node) {
  return mapped(node, "ceil", [](const Expr& x) { return negated(unary(Op::floor, negated(x))); });
}

Outputs reciprocal(const Node& node) {
  return mapped(node, "reciprocal", [](const Expr& x) { return number(x, 1) / x; });
}

Outputs relu(const Node& node) {
  return mapped(node, "relu", [](const Expr& x) { return maximum(x, number(x, 0)); });
}

Outputs leaky_relu(const Node& node) {
  return mapped(node, "leakyrelu",
                [&](const Expr& x) { return leaky(x, node.real("alpha", 0.01)); });
}

Outputs elu(const Node& node) {
  return mapped(node, "elu",
                [&](const Expr& x) { return exponential_unit(x, node.real("alpha", 1)); });
}

Outputs selu(const Node& node) {
  return mapped(node, "selu", [&](const Expr& x) {
    return exponential_unit(x, node.real("alpha", 1.67326324)) *
           number(x, node.real("gamma", 1.05070102));
  });
}

Outputs sigmoid(const Node& node) {
  return mapped(node, "sigmoid", logistic);
}

Outputs swish(const Node& node) {
  return mapped(node, "swish", [&](const Expr& x) { return swish_of(x, node.real("alpha", 1)); });
}

Outputs softplus(const Node& node) {
  return mapped(node, "softplus", soft_plus);
}

Outputs mish(const Node& node) {
  return mapped(node, "mish", [](const Expr& x) { return x * unary(Op::tanh, soft_plus(x)); });
}

Outputs hardsigmoid(const Node& node) {
  return mapped(node, "hardsigmoid", [&](const Expr& x) {
    return hard_sigmoid(x, node.real("alpha", 0.2), node.real("beta", 0.5));
  });
}

Outputs hardswish(const Node& node) {
  return mapped(node, "hardswish", [](const Expr& x) { return x * hard_sigmoid(x, 1.0 / 6, 0.5); });
}

Outputs gelu(const Node& node) {
  const bool exact = node.choice("approximate", {"none", "tanh"}) == "none";
  return mapped(node, "gelu", [&](const Expr& x) { return gelu_of(x, exact); });
}

Outputs clip(const Node& node) {
  const bool has_inputs = node.opset() >= 11;
  if (has_inputs ? node.has("min") || node.has("max") : node.input_count() > 1) {
    throw InputError("its bounds are attributes before opset 11, and inputs from then on");
  }
  return mapped(node, "clip", [&](Expr x) {
    for (const std::size_t side : {1, 2}) {
      const Op op = side == 1 ? Op::max : Op::min;
      if (!has_inputs) {
        const double widest = std::numeric_limits<float>::max();
        const double bound = side == 1 ? node.real("min", -widest) : node.real("max", widest);
        x = binary(op, x, literal(node.float_input(0).type, bound));
      } else if (node.has_input(side)) {
        node.input_like(side);
        x = binary(op, x, node.scalar(side));
      }
    }
    return x;
  });
}

Outputs celu(const Node& node) {
  const double alpha = node.real("alpha", 1);
  return mapped(node, "celu", [&](const Expr& x) {
    const Expr below = number(x, alpha) * (unary(Op::exp, x / number(x, alpha)) - number(x, 1));
    return maximum(x, number(x, 0)) + minimum(below, number(x, 0));
  });
}

Outputs thresholded_relu(const Node& node) {
  return mapped(node, "threshold", [&](const Expr& x) {
    return select(less(number(x, node.real("alpha", 1)), x), x, number(x, 0));
  });
}

Outputs shrink(const Node& node) {
  return mapped(node, "shrink", [&](const Expr& given) {
    const Expr x = is_float(given.type()) ? given : cast(Type::float64, given);
    const Expr limit = number(x, node.real("lambd", 0.5));
    const Expr bias = number(x, node.real("bias", 0));
    return cast(given.type(), select(less(x, negated(limit)), x + bias,
                                     select(less(limit, x), x - bias, number(x, 0))));
  });
}

Outputs softsign(const Node& node) {
  return mapped(node, "softsign", [](const Expr& x) { return x / (number(x, 1) + absolute(x)); });
}

Outputs cast_to(const Node& node, Type type, const Narrow* narrow) {
  Operand x = node.input(0);
  const auto declared = [&](const Expr& value) { return cast(x.declared_type(), value); };
  if (narrow != nullptr) {
    const bool saturates = is_float(type) && node.integer("saturate", 1) != 0;
    x = mapped(node, "cast",
               [&](const Expr& value) { return narrow->rounded(declared(value), saturates); });
  } else if (type == x.type || type == x.declared_type()) {
    x.stands_for = type == x.type ? std::nullopt : x.stands_for;
  } else {
    x = mapped(node, "cast", [&](const Expr& value) { return cast(type, declared(value)); });
  }
  x.narrow = narrow;
  return x;
}

Outputs cast_named(const Node& node) {
  const Operand like = empty_of_type(node.integer("to"));
  return cast_to(node, like.type, like.narrow);
}

Outputs cast_like(const Node& node) {
  return cast_to(node, node.given_type(1), node.input(1).narrow);
}

}  // namespace

Operand mapped(const Node& node, const std::string& role,
               const std::function<Expr(const Expr&)>& function) {
  const Operand& x = node.input(0);
  return node.define(role, x.shape, [&](const Point& p) { return function(x.at(p)); });
}

Expr logistic(const Expr& x) {
  return number(x, 1) / (number(x, 1) + unary(Op::exp, negated(x)));
}

Expr soft_plus(const Expr& x) {
  const Expr small = unary(Op::exp, negated(absolute(x)));
  // Adding 1 would lose the digits of a tiny term, so its logarithm is a series.
  const Expr series =
      small * (number(x, 1) + small * (number(x, -0.5) + small * number(x, 1.0 / 3)));
  const Expr tiny = number(x, x.type() == Type::float32 ? 0.01 : 1e-4);
  return maximum(x, number(x, 0)) +
         select(less(small, tiny), series, unary(Op::log, number(x, 1) + small));
}

Expr exponential_unit(const Expr& x, double alpha) {
  return select(less(x, number(x, 0)), number(x, alpha) * (unary(Op::exp, x) - number(x, 1)), x);
}

Expr absolute(const Expr& x) {
  if (is_unsigned(x.type())) {
    return x;
  }
  return maximum(number(x, 0) - x, x);
}

Expr is_nan(const Expr& x) {
  return negation(equal(x, x));
}

Expr gelu_of(const Expr& x, bool exact) {
  const double slope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  const Expr gate =
      exact ? unary(Op::erf, x * number(x, 1 / std::numbers::sqrt2))
            : unary(Op::tanh, x * (x * x * number(x, slope * 0.044715) + number(x, slope)));
  return x * (gate * number(x, 0.5) + number(x, 0.5));
}

Expr hard_sigmoid(const Expr& x, double alpha, double beta) {
  return clamp(x * number(x, alpha) + number(x, beta), number(x, 0), number(x, 1));
}

Expr leaky(const Expr& x, double alpha) {
  return select(less(x, number(x, 0)), x * number(x, alpha), x);
}

Expr swish_of(const Expr& x, double alpha) {
  return x * logistic(x * number(x, alpha));
}

Operators activation_operators() {
  using enum Takes;
  return {
      {"Abs", {abs, 1, 1, numbers}},
      {"Cast", {cast_named, 6, 1, convertibles, "to saturate round_mode"}},
      {"CastLike", {cast_like, 15, 2, convertibles, "saturate round_mode"}},
      {"Ceil", {ceil, 1, 1, floats}},
      {"Celu", {celu, 12, 1, floats, "alpha"}},
      {"Clip", {clip, 1, 3, numbers, "min max"}},
      {"Cos", {plain<Op::cos>, 7, 1, floats}},
      {"Elu", {elu, 1, 1, floats, "alpha"}},
      {"Erf", {plain<Op::erf>, 9, 1, floats}},
      {"Exp", {plain<Op::exp>, 1, 1, floats}},
      {"Floor", {plain<Op::floor>, 1, 1, floats}},
      {"Gelu", {gelu, 20, 1, floats, "approximate"}},
      {"HardSigmoid", {hardsigmoid, 1, 1, floats, "alpha beta"}},
      {"HardSwish", {hardswish, 14, 1, floats}},
      {"IsInf", {infinity_test, 10, 1, floats, "detect_negative detect_positive"}},
      {"IsNaN", {nan_test, 9, 1, floats}},
      {"LeakyRelu", {leaky_relu, 1, 1, floats, "alpha"}},
      {"Log", {plain<Op::log>, 1, 1, floats}},
      {"Mish", {mish, 18, 1, floats}},
      {"Neg", {neg, 1, 1, numbers}},
      {"Not", {logical_not, 1, 1, bools}},
      {"Reciprocal", {reciprocal, 1, 1, floats}},
      {"Relu", {relu, 1, 1, numbers}},
      {"Round", {plain<Op::round>, 11, 1, floats}},
      {"Selu", {selu, 6, 1, floats, "alpha gamma"}},
      {"Shrink", {shrink, 9, 1, numbers, "bias lambd"}},
      {"Sigmoid", {sigmoid, 1, 1, floats}},
      {"Sign", {sign, 9, 1, numbers}},
      {"Sin", {plain<Op::sin>, 7, 1, floats}},
      {"Softplus", {softplus, 1, 1, floats}},
      {"Softsign", {softsign, 1, 1, floats}},
      {"Sqrt", {plain<Op::sqrt>, 1, 1, floats}},
      {"Swish", {swish, 24, 1, floats, "alpha"}},
      {"Tanh", {plain<Op::tanh>, 1, 1, floats}},
      {"ThresholdedRelu", {thresholded_relu, 10, 1, floats, "alpha"}},
  };
}

}  // namespace tunefarm::importer
