// Recurrent layers: one product for all the inputs, and then a loop over time.

#include <algorithm>
#include <span>

#include "compiler/onnx/control.h"
#include "compiler/onnx/operators/coding.h"
#include "support/text.h"

namespace tunefarm::importer {
namespace {

enum RecurrentInput : std::uint8_t {
  kData,
  kWeights,
  kRecurrence,
  kBiases,
  kLengths,
  kFirstState,
  kPeepholes = 7
};

using Activation = std::function<Expr(const Expr&)>;

/// The node's activations, or else the `usual` ones for each direction.
std::vector<Activation> activations_of(const Node& node, std::vector<std::string> usual,
                                       std::int64_t directions) {
  const std::size_t each = usual.size();
  for (std::size_t i = each; i < each * directions; ++i) {
    usual.push_back(usual[i - each]);
  }
  const std::vector<std::string> names =
      node.has("activations") ? node.texts("activations") : usual;
  if (names.size() < usual.size()) {
    throw InputError("it has {} activations, but needs {}", names.size(), usual.size());
  }
  std::array lists{node.reals("activation_alpha"), node.reals("activation_beta")};
  const auto next = [&](std::size_t list,
                        double otherwise) {  // Only those that take one use it up.
    const double value = lists[list].empty() ? otherwise : lists[list].front();
    lists[list].erase(lists[list].begin(), lists[list].begin() + (lists[list].empty() ? 0 : 1));
    return value;
  };
  using X = const Expr&;
  const std::map<std::string, std::function<Activation()>> makers{
      {"Affine",
       [&] {
         return [a = next(0, 1), b = next(1, 0)](X x) { return x * number(x, a) + number(x, b); };
       }},
      {"Elu", [&] { return [a = next(0, 1)](X x) { return exponential_unit(x, a); }; }},
      {"HardSigmoid",
       [&] { return [a = next(0, 0.2), b = next(1, 0.5)](X x) { return hard_sigmoid(x, a, b); }; }},
      {"LeakyRelu", [&] { return [a = next(0, 0.01)](X x) { return leaky(x, a); }; }},
      {"Relu", [] { return [](X x) { return maximum(x, number(x, 0)); }; }},
      {"ScaledTanh",
       [&] {
         return [a = next(0, 1), b = next(1, 1)](X x) {
           return unary(Op::tanh, x * number(x, b)) * number(x, a);
         };
       }},
      {"Sigmoid", [] { return logistic; }},
      {"Softplus", [] { return soft_plus; }},
      {"Softsign", [] { return [](X x) { return x / (number(x, 1) + absolute(x)); }; }},
      {"Tanh", [] { return [](X x) { return unary(Op::tanh, x); }; }},
      {"ThresholdedRelu", [&] {
         return [a = next(0, 1)](X x) { return select(less(number(x, a), x), x, number(x, 0)); };
       }}};
  std::vector<Activation> all;
  for (const std::string& name : names) {
    if (!makers.contains(name)) {
      throw InputError("tunefarm has no activation '{}'\nit has: {}", printable(name),
                       join(makers, ", ", [](const auto& one) { return one.first; }));
    }
    all.push_back(makers.at(name)());
  }
  return all;
}

/// One step in one direction. Tensors are [batch, unit], or have the units of several gates.
struct Cell {
  const Node& node;
  std::int64_t direction;
  Expr units;
  std::span<const Activation> activations;
  std::function<Expr(const Point&)> from_data;  ///< With the biases of the weights.

  Point in_gate(const Point& p, std::int64_t gate) const { return {p[0], p[1] + gate * units}; }

  Expr activated(std::size_t number, const Expr& x) const {
    const Expr limit = literal(x.type(), node.real("clip", 0));
    return activations[number](node.has("clip") ? clamp(x, literal(x.type(), -limit.real()), limit)
                                                : x);
  }

  /// `state` times the recurrence of `count` gates from the `first` on, with its biases.
  Operand recurred(const Operand& state, std::int64_t first, std::int64_t count) const {
    const std::vector<Axis> axes = axes_for({state.shape[0], count * units});
    const Point p = variables_of(axes);
    const Expr k = variable("k");
    const Operand& weights = node.input(kRecurrence);
    Operand product =
        node.define({"matmul",
                     axes,
                     state.at({p[0], k}) * weights.at({direction, p[1] + first * units, k}),
                     {{"k", units}}});
    return node.has_input(kBiases)
               ? node.define(
                     {"bias", axes,
                      product.at(p) + node.input(kBiases).at(
                                          {direction, weights.shape[1] + p[1] + first * units})})
               : product;
  }
};

Outputs plain_cell(const Cell& cell, const Outputs& states) {
  const Operand recurred = cell.recurred(states[0], 0, 1);
  return cell.node.define("cell", states[0].shape, [&](const Point& p) {
    return cell.activated(0, cell.from_data(p) + recurred.at(p));
  });
}

Outputs gated_cell(const Cell& cell, const Outputs& states) {
  enum : std::uint8_t { kUpdate, kReset, kNew };
  const Operand& state = states[0];
  const bool resets_after = cell.node.flag("linear_before_reset");
  const Operand recurred = cell.recurred(state, 0, resets_after ? 3 : 2);
  const auto gate = [&](const Point& p, std::int64_t number) {
    return cell.activated(
        0, cell.from_data(cell.in_gate(p, number)) + recurred.at(cell.in_gate(p, number)));
  };
  Operand kept = cell.node.define("reset", state.shape, [&](const Point& p) {
    return gate(p, kReset) * (resets_after ? recurred.at(cell.in_gate(p, kNew)) : state.at(p));
  });
  kept = resets_after ? kept : cell.recurred(kept, kNew, 1);
  return cell.node.define("cell", state.shape, [&](const Point& p) {
    const Expr fresh = cell.activated(1, cell.from_data(cell.in_gate(p, kNew)) + kept.at(p));
    return (number(fresh, 1) - gate(p, kUpdate)) * fresh + gate(p, kUpdate) * state.at(p);
  });
}

Outputs memory_cell(const Cell& cell, const Outputs& states) {
  enum : std::uint8_t { kInput, kOutput, kForget, kNew };
  const Node& node = cell.node;
  const Operand recurred = cell.recurred(states[0], 0, 4);
  const auto gate = [&](const Point& p, std::int64_t number, const Operand& memory) {
    const Point place = cell.in_gate(p, number);
    Expr sum = cell.from_data(place) + recurred.at(place);
    if (number != kNew && node.has_input(kPeepholes)) {
      sum = sum + node.input(kPeepholes).at({cell.direction, place[1]}) * memory.at(p);
    }
    return cell.activated(number == kNew ? 1 : 0, sum);
  };
  const Operand memory = node.define("memory", states[1].shape, [&](const Point& p) {
    const Expr input = gate(p, kInput, states[1]);
    const Expr forget =
        node.flag("input_forget") ? number(input, 1) - input : gate(p, kForget, states[1]);
    return forget * states[1].at(p) + input * gate(p, kNew, states[1]);
  });
  return {node.define("cell", memory.shape,
                      [&](const Point& p) {
                        return gate(p, kOutput, memory) * cell.activations[2](memory.at(p));
                      }),
          memory};
}

struct LayerKind {
  Outputs (*step)(const Cell& cell, const Outputs& states);
  std::int64_t gates;
  std::size_t states;
  std::vector<std::string> activations;
};

class Layer {
 public:
  Layer(const Node& node, LayerKind kind)
      : node_(node),
        kind_(std::move(kind)),
        way_(node.choice("direction", {"forward", "reverse", "bidirectional"})),
        directions_(way_ == "bidirectional" ? 2 : 1),
        batch_axis_(node.flag("layout") ? 0 : 1),
        activations_(activations_of(node, kind_.activations, directions_)) {
    if (node.input(kData).rank() != 3 || node.input_like(kWeights).rank() != 3 ||
        node.input_like(kRecurrence).rank() != 3) {
      throw InputError("its data, its weights and its recurrence must each have 3 axes");
    }
    units_ = node.integer("hidden_size",
                          node.fixed(node.input(kRecurrence).shape[2], "its hidden size"));
    const Expr features = node.input(kWeights).shape[2];
    const Expr rows = node.simplified(units_ * kind_.gates);
    fit(kData, with_axis(node.input(kData).shape, 2, features));
    batch_ = node.input(kData).shape[batch_axis_];
    time_ = node.input(kData).shape[1 - batch_axis_];
    fit(kWeights, {directions_, rows, features});
    fit(kRecurrence, {directions_, rows, units_});
    fit(kBiases, {directions_, node.simplified(2 * rows)});
    fit(kLengths, {batch_});
    fit(kPeepholes, {directions_, node.simplified(3 * units_)});
    for (std::size_t i = 0; i < kind_.states; ++i) {
      fit(kFirstState + i, joined(laid_out(directions_, batch_), {units_}));
    }
  }

  Outputs outputs() const {
    std::vector<Outputs> by_output(1 + kind_.states);
    for (std::int64_t direction = 0; direction < directions_; ++direction) {
      const Round all = run(direction);
      by_output[0].push_back(node_.define("steps", {time_, 1, batch_, units_}, [&](const Point& p) {
        return select(is_within(p[0], p[2]),
                      all.stacked[0].at({moment(direction, p[0], p[2]), p[2], p[3]}),
                      literal(all.stacked[0].type, 0));
      }));
      for (std::size_t i = 0; i < kind_.states; ++i) {
        by_output[1 + i].push_back(reshaped(node_, all.carried[i], {1, batch_, units_}));
      }
    }
    Outputs results;
    for (const Outputs& parts : by_output) {
      const std::int64_t axis = results.empty() ? 1 : 0;
      const Operand both = concatenated(node_, parts, axis);
      results.push_back(
          node_.typed_like(kData, batch_axis_ == 0 ? moved(node_, both, axis + 1, 0) : both));
    }
    return results;
  }

 private:
  void fit(std::size_t index, const Shape& shape) const {
    if (node_.has_input(index) && !node_.fit(index, shape)) {
      throw InputError("{}, but needs the shape {}", node_.describe(index),
                       node_.builder().text(shape));
    }
  }

  Point laid_out(const Expr& other, const Expr& batch) const {
    return batch_axis_ == 0 ? Point{batch, other} : Point{other, batch};
  }

  Expr length_of(const Expr& sequence) const {
    return node_.has_input(kLengths)
               ? converted(Type::int64, node_.index_input(kLengths).at({sequence}))
               : time_;
  }
  Expr is_within(const Expr& step, const Expr& sequence) const {
    return node_.has_input(kLengths) ? less(step, length_of(sequence)) : Round::always();
  }

  /// The time that a direction takes at `step`, which is also the step at which it takes that time.
  Expr moment(std::int64_t direction, const Expr& step, const Expr& sequence) const {
    return clamped(direction == 1 || way_ == "reverse" ? length_of(sequence) - 1 - step : step,
                   time_);
  }

  Operand projected(std::int64_t direction) const {
    const Operand& weights = node_.input(kWeights);
    const std::vector<Axis> axes =
        axes_for(with_axis(node_.input(kData).shape, 2, weights.shape[1]));
    const Point p = variables_of(axes);
    const Expr k = variable("k");
    Operand product =
        node_.define({"matmul",
                      axes,
                      node_.input(kData).at({p[0], p[1], k}) * weights.at({direction, p[2], k}),
                      {{"k", weights.shape[2]}}});
    return node_.has_input(kBiases)
               ? node_.define({"bias", axes,
                               product.at(p) + node_.input_like(kBiases).at({direction, p[2]})})
               : product;
  }

  Round run(std::int64_t direction) const {
    const Operand data = projected(direction);
    Outputs start;
    for (std::size_t index = kFirstState; index < kFirstState + kind_.states; ++index) {
      start.push_back(node_.define("state", {batch_, units_}, [&](const Point& p) {
        return node_.has_input(index)
                   ? node_.input_like(index).at(joined(laid_out(direction, p[0]), {p[1]}))
                   : literal(data.type, 0);
      }));
    }
    return repeat(node_, time_, start, [&](const Expr& step, const Outputs& states) {
      const auto from_data = [&](const Point& p) {
        return data.at(joined(laid_out(moment(direction, step, p[0]), p[0]), {p[1]}));
      };
      Outputs next = kind_.step(
          {node_, direction, units_,
           std::span(activations_).subspan(direction * kind_.activations.size()), from_data},
          states);
      for (std::size_t i = 0; i < next.size() && node_.has_input(kLengths); ++i) {
        next[i] = node_.define("hold", next[i].shape, [&](const Point& p) {
          return select(is_within(step, p[0]), next[i].at(p), states[i].at(p));
        });
      }
      return Round{next, next[0]};
    });
  }

  const Node& node_;
  LayerKind kind_;
  std::string way_;
  std::int64_t directions_;
  std::size_t batch_axis_;
  std::vector<Activation> activations_;
  Expr units_;
  Expr batch_;
  Expr time_;
};

Outputs memory_layer(const Node& node) {
  return Layer(node, {memory_cell, 4, 2, {"Sigmoid", "Tanh", "Tanh"}}).outputs();
}

/// Its weights are bytes, with the gates along their last axis. The data stays in floats.
Outputs quantized_memory_layer(const Node& node) {
  constexpr std::size_t kFirstScale = kPeepholes + 1;
  std::vector<Node::StandIn> inputs;
  while (inputs.size() < kFirstScale) {
    inputs.push_back(node.stand_in(inputs.size()));
  }
  for (const std::size_t codes : {kWeights, kRecurrence}) {
    const std::size_t scale = kFirstScale + 2 * (codes - kWeights);
    if (node.input(codes).rank() != 3) {
      throw InputError("its weights {}, but must have 3 axes", node.describe(codes));
    }
    const auto spread =
        [&](std::size_t index) -> Node::StandIn {  // One for each direction, or gate.
      const Operand& given = node.input(index);
      const Expr directions = given.rank() == 0 ? 1 : given.shape[0];
      return {index,
              reshaped(node, given, {directions, 1, given.rank() == 2 ? given.shape[1] : 1})};
    };
    const Node decoding =
        node.with_inputs({node.stand_in(codes), spread(scale), spread(scale + 1)});
    inputs[codes].operand = moved(node, dequantized(decoding, 0, {1, 2, 2}), 2, 1);
  }
  return memory_layer(node.with_inputs(inputs));
}

}  // namespace

Operators recurrent_operators() {
  using enum Takes;
  using N = const Node&;
  return {
      {"GRU",
       {[](N n) { return Layer(n, {gated_cell, 3, 1, {"Sigmoid", "Tanh"}}).outputs(); }, 7, 6,
        floats,
        "activation_alpha activation_beta activations clip direction hidden_size layout "
        "linear_before_reset"}},
      {"LSTM",
       {memory_layer, 7, 8, floats,
        "activation_alpha activation_beta activations clip direction hidden_size input_forget "
        "layout"}},
      {"RNN",
       {[](N n) { return Layer(n, {plain_cell, 1, 1, {"Tanh"}}).outputs(); }, 7, 6, floats,
        "activation_alpha activation_beta activations clip direction hidden_size layout"}},
      {"com.microsoft.DynamicQuantizeLSTM",
       {quantized_memory_layer, 1, 12, floats,
        "activation_alpha activation_beta activations clip direction hidden_size input_forget"}},
  };
}

}  // namespace tunefarm::importer
