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
void check_heads(const Node& node, const Operand& queries, const Operand& keys,
                 const Operand& values);

/// Without a `scale`, that is one over the root of the number of features.
Operand scaled_scores(const Node& node, const Operand& queries, const Operand& keys,
                      std::optional<double> scale);

Operand mixed_values(const Node& node, const Operand& shares, const Operand& values);

/// What takes the place of `score` where a query may not see its key.
Expr hidden(const Expr& score);

}  // namespace tunefarm::importer
