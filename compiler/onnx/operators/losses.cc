// The losses of classifiers.

#include "compiler/onnx/operators.h"
#include "compiler/onnx/operators/lookup.h"

namespace tunefarm::importer {
namespace {

/// `logs` stands for the node's first input, and is [batch, class, ...].
Operand likelihood_loss(const Node& node, const Operand& logs) {
  const Shape shape = joined({logs.shape[0]}, part(logs.shape, 2, logs.rank()));
  if (!node.fit(1, shape) || (node.has_input(2) && !node.fit(2, {logs.shape[1]}))) {
    throw InputError(
        "it needs a label for each point and any weights for each class, but {}, and {}",
        node.describe(0), node.describe(1));
  }
  const Formula label = indices_of(node);
  const auto is_ignored = [&](const Point& p) {
    return node.has("ignore_index") ? equal(label(p), node.integer("ignore_index"))
                                    : integer_literal(Type::boolean, 0);
  };
  check(node, {1, shape, [&](const Point& p) { return select(is_ignored(p), 0, label(p)); }});
  const auto counted = [&](const Point& p, const Expr& value) {
    const Expr weighted = node.has_input(2)
                              ? value * node.input_like(2).at({safe_index(label(p), logs.shape[1])})
                              : value;
    return select(is_ignored(p), number(value, 0), weighted);
  };
  Operand losses = node.define("loss", shape, [&](const Point& p) {
    const Expr chosen =
        logs.at(joined({p[0], safe_index(label(p), logs.shape[1])}, part(p, 1, std::ssize(p))));
    return counted(p, number(chosen, 0) - chosen);
  });
  const std::string reduction = node.choice("reduction", {"mean", "sum", "none"});
  if (reduction == "none") {
    return losses;
  }
  const Reduction all{"sum", Op::add, shape, axes_between(0, std::ssize(shape)), false};
  Operand total = reduced(node, all, [&](const Point& p) { return losses.at(p); });
  if (reduction == "sum") {
    return total;
  }
  const Operand weight =
      reduced(node, all, [&](const Point& p) { return counted(p, literal(logs.type, 1)); });
  return node.define({"mean", {}, total.at({}) / weight.at({})});
}

Outputs negative_log_likelihood(const Node& node) {
  node.axis(1, node.input(0).rank());
  return likelihood_loss(node, node.input(0));
}

Outputs cross_entropy(const Node& node) {
  const Operand logs =
      softmax_of(node, node.input(0), node.axes({1}, node.input(0).rank()), Softmax::logarithm);
  return {likelihood_loss(node, logs), node.typed_like(0, logs)};
}

}  // namespace

Operators loss_operators() {
  using enum Takes;
  return {
      {"NegativeLogLikelihoodLoss",
       {negative_log_likelihood, 12, 3, floats, "ignore_index reduction"}},
      {"SoftmaxCrossEntropyLoss", {cross_entropy, 12, 3, floats, "ignore_index reduction"}},
  };
}

}  // namespace tunefarm::importer
