#pragma once

#include "compiler/onnx/operators.h"

/// What the operators for attention share. Unless a comment says otherwise, tensors are
/// [batch, head, token, feature], and scores [batch, head, query, key].
namespace tunefarm::importer {

/// An input as [batch, token, head, feature]. It has three axes, and the node the attribute
/// `heads`.
Operand split_heads(const Node& node, std::size_t index, const std::string& heads);

/// Between [batch, token, head, feature] and [batch, head, token, feature].
Operand swap_heads(const Node& node, const Operand& x);

/// From [batch, token, head, feature] to [batch, token, features].
Operand join_heads(const Node& node, const Operand& x);

/// `fresh`, after input `past` if there is one.
Operand after_past(const Node& node, std::size_t past, const Operand& fresh);

/// Throws InputError unless they fit together. Several heads of queries may share one of keys.
void fit_heads(const Node& node, const Operand& queries, Operand& keys, Operand& values);

/// Without a `scale`, that is one over the root of the number of features.
Operand scaled_scores(const Node& node, const Operand& queries, const Operand& keys,
                      std::optional<double> scale);

Operand mixed_values(const Node& node, const Operand& shares, const Operand& values);

/// `scores`, bent to stay within the node's `softcap` if it has one.
Operand capped(const Node& node, const Operand& scores);

/// The rows of input `table` that input `positions` picks.
Operand rows_at(const Node& node, std::size_t table, std::size_t positions);

/// `x`, whose tokens are along the axis `tokens`, with pairs of its first features turned. The
/// angles are [batch, token, pair]. A pair is two neighbours, or else one from each half.
struct Rotation {
  Operand cosines;
  Operand sines;
  bool pairs_neighbours = false;
};
Operand rotated(const Node& node, const Operand& x, std::size_t tokens, const Rotation& rotation);

/// What takes the place of `score` where a query may not see its key.
Expr hidden(const Expr& score);

}  // namespace tunefarm::importer
