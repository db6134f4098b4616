// Operators that scale a tensor by its own statistics, or by stored ones.

#include <array>
#include <limits>

#include "compiler/onnx/operators.h"
#include "compiler/onnx/operators/coding.h"
#include "compiler/onnx/operators/lookup.h"

namespace tunefarm::importer {
namespace {

constexpr double kUsualEpsilon = 1e-5;
constexpr double kBertEpsilon = 1e-12;

Expr plus_epsilon(const Node& node, const Expr& x, double otherwise = kUsualEpsilon) {
  return x + number(x, node.real("epsilon", static_cast<float>(otherwise)));
}

/// An input that must hold `count` values in one axis.
const Operand& per_channel(const Node& node, std::size_t index, const Expr& count) {
  if (node.float_input(index).shape != Shape{count}) {
    throw InputError("{}, but needs the shape {}, as {}", node.describe(index),
                     node.builder().text(Shape{count}), node.describe(0));
  }
  return node.input(index);
}

/// As many as input 1 has values, if the model leaves that open.
const Expr& channels_of(const Node& node) {
  if (node.has_input(1) && node.input(1).rank() == 1 && !node.has("num_groups")) {
    node.fit_axis(0, 1, node.input(1).shape[0]);
  }
  return node.input(0).shape[node.axis(1, node.input(0).rank())];
}

Outputs batch_normalization(const Node& node) {
  const Operand& x = node.input(0);
  if (node.flag("training_mode") || node.integer("spatial", 1) != 1 || node.wants_output(1)) {
    throw InputError("it is set up for training\nexport the model in evaluation mode");
  }
  const Shape channels{x.rank() == 1 ? 1 : channels_of(node)};
  std::array<Expr, 4> parameters;
  for (std::size_t i = 1; i <= parameters.size(); ++i) {
    parameters[i - 1] = per_channel(node, i, channels[0]).at({variable("i")});
  }
  const auto& [gamma, beta, mean, variance] = parameters;
  const Expr deviation = unary(Op::sqrt, plus_epsilon(node, variance));
  const Operand scale = node.define({"scale", axes_for(channels), gamma / deviation});
  const Operand shift =
      node.define({"shift", axes_for(channels), beta - mean * scale.at({variable("i")})});
  // Once the scale is folded into the weights before it, a bias is what remains.
  return node.define("bias", x.shape, [&](const Point& p) {
    const Point channel{x.rank() == 1 ? 0 : p[1]};
    return x.at(p) * scale.at(channel) + shift.at(channel);
  });
}

/// One over the root of the mean square of `x` along `axes`.
Operand inverse_magnitude(const Node& node, const Operand& x, const Integers& axes,
                          double epsilon) {
  const Operand squares =
      mean_of(node, x.shape, axes, true, [&](const Point& p) { return x.at(p) * x.at(p); });
  return node.define("rsqrt", squares.shape, [&](const Point& p) {
    return literal(x.type, 1) / unary(Op::sqrt, plus_epsilon(node, squares.at(p), epsilon));
  });
}

/// The mean comes off before the squaring, so a large offset costs no digits.
struct Standardized {
  Standardized(const Node& node, const Operand& x, const Integers& axes,
               double epsilon = kUsualEpsilon)
      : mean(mean_of(node, x.shape, axes, true, [&](const Point& p) { return x.at(p); })),
        centred(node.define("centre", x.shape,
                            [&](const Point& p) { return x.at(p) - mean.broadcast_at(p); })),
        inverse_deviation(inverse_magnitude(node, centred, axes, epsilon)) {}

  Expr at(const Point& p) const { return centred.at(p) * inverse_deviation.broadcast_at(p); }

  Operand mean;
  Operand centred;
  Operand inverse_deviation;
};

Integers trailing_axes(const Node& node) {
  const Operand& x = node.input(0);
  if (common_shape(node) != x.shape) {
    throw InputError("its scale and bias must broadcast to its input, but {}", node.describe(0));
  }
  return axes_between(static_cast<std::int64_t>(node.axis(node.integer("axis", -1), x.rank())),
                      x.rank());
}

Outputs layer_normalized(const Node& node, double epsilon) {
  const Standardized standard(node, node.input(0), trailing_axes(node), epsilon);
  const Operand y = node.define("norm", node.input(0).shape, [&](const Point& p) {
    const Expr scaled = standard.at(p) * node.float_input(1).broadcast_at(p);
    return node.has_input(2) ? scaled + node.float_input(2).broadcast_at(p) : scaled;
  });
  return {y, standard.mean, standard.inverse_deviation};
}

Outputs rms_normalized(const Node& node, double epsilon) {
  const Operand& x = node.input(0);
  const Operand& scale = node.input_like(1);
  const Operand factor = inverse_magnitude(node, x, trailing_axes(node), epsilon);
  const Operand y = node.define("norm", x.shape, [&](const Point& p) {
    return x.at(p) * factor.broadcast_at(p) * scale.broadcast_at(p);
  });
  return {y, factor};
}

Outputs layer_normalization(const Node& node) {
  return layer_normalized(node, kUsualEpsilon);
}

Outputs rms_normalization(const Node& node) {
  return rms_normalized(node, kUsualEpsilon);
}

/// Of the sum of the first two inputs and the last, which is its fourth output.
template <bool kCentres>
Outputs skip_normalization(const Node& node) {
  constexpr std::size_t kBias = kCentres ? 4 : 3;
  Operand sum = node.input(0);
  for (const std::size_t index : {kBias, std::size_t{1}}) {
    if (index != kBias || node.has_input(index)) {
      sum = as("Add", node, {{0, sum}, {index, node.float_input(index)}});
    }
  }
  if (node.wants_output(1) || node.wants_output(2)) {
    throw InputError("it is set up for training\nexport the model in evaluation mode");
  }
  const Node::StandIn gain{2, node.float_input(2)};
  const Outputs normal =
      kCentres
          ? layer_normalized(node.with_inputs({{0, sum}, gain, node.stand_in(3)}), kBertEpsilon)
          : rms_normalized(node.with_inputs({{0, sum}, gain}), kBertEpsilon);
  return {normal[0], {}, {}, node.typed_like(0, sum)};
}

/// The sum of the embeddings of BERT's words, positions and segments, normalised.
Outputs embed_normalization(const Node& node) {
  enum : std::uint8_t {
    kSegments = 1,
    kOfWords,
    kOfPlaces,
    kOfSegments,
    kGain,
    kShift,
    kMask,
    kPlaces
  };
  const Shape& tokens = node.index_input(0).shape;
  if (tokens.size() != 2 || (node.has_input(kMask) && !node.fit(kMask, tokens))) {
    throw InputError("its input {}, but it and the mask must be [batch, token]", node.describe(0));
  }
  const auto embedded = [&](std::size_t table, const Node::StandIn& indices) -> Node::StandIn {
    return {table, gathered(node.with_inputs({{table, node.float_input(table)}, indices}), 0)};
  };
  const Node::StandIn places =
      node.has_input(kPlaces) ? node.stand_in(kPlaces)
                              : Node::StandIn{0, node.define("range", {tokens[1]},
                                                             [](const Point& p) { return p[0]; })};
  std::vector terms{embedded(kOfWords, node.stand_in(0)), embedded(kOfPlaces, places)};
  if (node.has_input(kSegments)) {
    terms.push_back(embedded(kOfSegments, node.stand_in(kSegments)));
  }
  const Operand sum = as("Sum", node, terms);
  const Outputs normal = layer_normalized(
      node.with_inputs({{0, sum}, node.stand_in(kGain), node.stand_in(kShift)}), kBertEpsilon);
  const Operand lengths = reduced(node, {"sum", Op::add, tokens, {1}, false}, [&](const Point& p) {
    const Expr flag = node.has_input(kMask) ? node.input(kMask).at(p) : 0;
    return cast(Type::int32, equal(flag, number(flag, 1)));
  });
  return {node.typed_like(kOfWords, normal[0]), lengths, node.typed_like(kOfWords, sum)};
}

/// Its tables, its gain and its shift are bytes. All their scales follow the mask, and then all
/// their zero points.
Outputs quantized_embed_normalization(const Node& node) {
  constexpr std::size_t kFirstCodes = 2;
  constexpr std::size_t kMask = 7;
  std::vector inputs{node.stand_in(0), node.stand_in(1)};
  for (std::size_t codes = kFirstCodes; codes < kMask; ++codes) {
    const Scaling scaling{codes - kFirstCodes + kMask + 1, codes + 2 * (kMask - kFirstCodes) + 1};
    inputs.push_back({codes, node.has_input(codes)
                                 ? std::optional(dequantized(node, codes, scaling))
                                 : std::nullopt});
  }
  inputs.push_back(node.stand_in(kMask));
  return embed_normalization(node.with_inputs(inputs));
}

Outputs instance_normalization(const Node& node) {
  const Operand& x = node.input(0);
  const Operand& scale = per_channel(node, 1, channels_of(node));
  const Operand& bias = per_channel(node, 2, channels_of(node));
  const Standardized standard(node, x, axes_between(2, x.rank()));
  return node.define("norm", x.shape, [&](const Point& p) {
    return standard.at(p) * scale.at({p[1]}) + bias.at({p[1]});
  });
}

Outputs group_normalization(const Node& node) {
  const Operand& x = node.input(0);
  const std::int64_t channels = node.fixed(channels_of(node), "the number of channels");
  const std::int64_t groups = node.integer("num_groups");
  if (groups < 1 || groups > channels || channels % groups != 0) {
    throw InputError("num_groups = {} does not divide the channels: {}", groups, node.describe(0));
  }
  const std::int64_t width = channels / groups;
  const bool by_channel = node.opset() >= 21;  // Before that, each group has one scale.
  const Operand& scale = per_channel(node, 1, by_channel ? channels : groups);
  const Operand& bias = per_channel(node, 2, by_channel ? channels : groups);
  const Operand grouped =
      reshaped(node, x, joined({x.shape[0], groups, width}, part(x.shape, 2, x.rank())));
  const Standardized standard(node, grouped, axes_between(2, grouped.rank()));
  const Operand y = node.define("norm", grouped.shape, [&](const Point& p) {
    const Point which{by_channel ? p[1] * width + p[2] : p[1]};
    return standard.at(p) * scale.at(which) + bias.at(which);
  });
  return reshaped(node, y, x.shape);
}

Outputs local_response_normalization(const Node& node) {
  const Operand& x = node.input(0);
  const std::int64_t size = node.integer("size");
  if (size < 1) {
    throw InputError("size is {}, but must be positive", size);
  }
  const Expr& channels = channels_of(node);
  const std::vector<Axis> axes = axes_for(x.shape);
  const Point point = variables_of(axes);
  const Expr channel = point[1] + variable("k") - (size - 1) / 2;
  const Expr neighbour = x.at(with_axis(point, 1, channel));
  const Expr inside = all_of({less_equal(0, channel), less(channel, channels)});
  const Operand sum = node.define(
      {"sum", axes, select(inside, neighbour * neighbour, literal(x.type, 0)), {{"k", size}}});
  const Expr base =
      sum.at(point) * literal(x.type, node.real("alpha", 1e-4) / static_cast<double>(size)) +
      literal(x.type, node.real("bias", 1));
  return node.define(
      {"norm", axes,
       x.at(point) * binary(Op::pow, base, literal(x.type, -node.real("beta", 0.75)))});
}

Outputs lp_normalization(const Node& node) {
  const Operand& x = node.input(0);
  const std::int64_t power = node.integer("p", 2);
  if (power != 1 && power != 2) {
    throw InputError("p is {}, but must be 1 or 2", power);
  }
  const Operand sum =
      reduced(node, {"sum", Op::add, x.shape, node.axes({node.integer("axis", -1)}, x.rank())},
              [&](const Point& p) { return power == 1 ? absolute(x.at(p)) : x.at(p) * x.at(p); });
  return node.define("norm", x.shape, [&](const Point& p) {
    const Expr length = power == 1 ? sum.broadcast_at(p) : unary(Op::sqrt, sum.broadcast_at(p));
    return select(equal(length, number(length, 0)), length, x.at(p) / length);
  });
}

Outputs mean_variance_normalization(const Node& node) {
  constexpr double kAddedToDeviation = 1e-9;
  const Operand& x = node.input(0);
  const Integers axes = node.integers("axes", {0, 2, 3});
  const Standardized standard(node, x, node.axes({axes.begin(), axes.end()}, x.rank()), 0);
  return node.define("norm", x.shape, [&](const Point& p) {
    return standard.centred.at(p) /
           (literal(x.type, 1) / standard.inverse_deviation.broadcast_at(p) +
            literal(x.type, kAddedToDeviation));
  });
}

template <Softmax kKind>
Outputs softmax(const Node& node) {
  const Operand& x = node.input(0);
  const bool flattens = node.opset() < 13;
  const auto first =
      static_cast<std::int64_t>(node.axis(node.integer("axis", flattens ? 1 : -1), x.rank()));
  return softmax_of(node, x, axes_between(first, flattens ? x.rank() : first + 1), kKind);
}

}  // namespace

Operand softmax_of(const Node& node, const Operand& x, const Integers& axes, Softmax kind) {
  const bool masks = kind == Softmax::zero_if_masked;
  const bool logs = kind == Softmax::logarithm;
  const Operand peak =
      reduced(node, {"peak", Op::max, x.shape, axes}, [&](const Point& p) { return x.at(p); });
  const auto shifted = [&](const Point& p) {
    const Expr top = peak.broadcast_at(p);
    return x.at(p) -
           (masks ? maximum(top, number(top, std::numeric_limits<float>::lowest())) : top);
  };
  const Operand weight =
      node.define("exp", x.shape, [&](const Point& p) { return unary(Op::exp, shifted(p)); });
  const Operand total =
      reduced(node, {"sum", Op::add, x.shape, axes}, [&](const Point& p) { return weight.at(p); });
  const Operand factor = node.define(logs ? "log" : "invert", total.shape, [&](const Point& p) {
    // The peak's own weight is 1, so only a masked row's total is less.
    const Expr one = literal(x.type, 1);
    return logs ? unary(Op::log, total.at(p))
                : one / (masks ? maximum(total.at(p), one) : total.at(p));
  });
  return node.define("softmax", x.shape, [&](const Point& p) {
    return logs ? shifted(p) - factor.broadcast_at(p) : weight.at(p) * factor.broadcast_at(p);
  });
}

Operators normalization_operators() {
  using enum Takes;
  constexpr std::string_view kLayer = "axis epsilon stash_type";
  return {
      {"BatchNormalization",
       {batch_normalization, 7, 5, floats, "epsilon momentum spatial training_mode",
        "Not in training mode."}},
      {"GroupNormalization", {group_normalization, 18, 3, floats, "epsilon num_groups stash_type"}},
      {"InstanceNormalization", {instance_normalization, 1, 3, floats, "epsilon"}},
      // ONNX Runtime's optimiser writes this one into models that are older than its opset 17.
      {"LayerNormalization", {layer_normalization, 1, 3, floats, kLayer}},
      {"LogSoftmax", {softmax<Softmax::logarithm>, 1, 1, floats, "axis"}},
      {"LpNormalization", {lp_normalization, 1, 1, floats, "axis p"}},
      {"MeanVarianceNormalization", {mean_variance_normalization, 9, 1, floats, "axes"}},
      {"LRN", {local_response_normalization, 1, 1, floats, "alpha beta bias size"}},
      {"RMSNormalization", {rms_normalization, 23, 2, floats, kLayer}},
      {"SimplifiedLayerNormalization", {rms_normalization, 1, 2, floats, kLayer}},
      {"com.microsoft.EmbedLayerNormalization",
       {embed_normalization, 1, 9, numbers, "epsilon mask_index_type"}},
      {"com.microsoft.QEmbedLayerNormalization",
       {quantized_embed_normalization, 1, 18, numbers, "epsilon"}},
      {"com.microsoft.SkipLayerNormalization", {skip_normalization<true>, 1, 5, floats, "epsilon"}},
      {"com.microsoft.SkipSimplifiedLayerNormalization",
       {skip_normalization<false>, 1, 4, floats, "epsilon"}},
      {"Softmax", {softmax<Softmax::plain>, 1, 1, floats, "axis"}},
  };
}

}  // namespace tunefarm::importer
