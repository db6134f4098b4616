// The parts of a transformer that have operators of their own.

#include "compiler/onnx/operators/heads.h"

namespace tunefarm::importer {
namespace {

void require_three_or_four_axes(const Node& node, std::size_t inputs) {
  for (std::size_t i = 0; i < inputs; ++i) {
    const std::int64_t rank = node.input(i).rank();
    if (rank != node.input(0).rank() || rank < 3 || rank > 4) {
      throw InputError(
          "its input {}\nit takes all as [batch, head, token, feature], or all as "
          "[batch, token, features]",
          node.describe(i));
    }
  }
}

/// Tensors are [batch, head, token, feature], and scores [batch, head, query, key].
class Attention {
 public:
  explicit Attention(const Node& node)
      : node_(node),
        queries_(by_heads(0, "q_num_heads")),
        keys_(after_past(node, kPastKeys, by_heads(1, "kv_num_heads"))),
        values_(after_past(node, kPastValues, by_heads(2, "kv_num_heads"))),
        scores_(with_axis(queries_.shape, 3, keys_.shape[2])) {
    fit_heads(node, queries_, keys_, values_);
  }

  Outputs outputs() const {
    std::vector steps{
        scaled_scores(node_, queries_, keys_,
                      node_.has("scale") ? std::optional(node_.real("scale", 1)) : std::nullopt)};
    steps.push_back(capped(node_, steps.back()));
    steps.push_back(masked(steps.back()));
    steps.push_back(softmax_of(node_, steps.back(), {3}, Softmax::zero_if_masked));
    const std::int64_t shown = node_.integer("qk_matmul_output_mode", 0);
    if (shown < 0 || shown >= std::ssize(steps)) {
      throw InputError("qk_matmul_output_mode is {}, but must be from 0 to 3", shown);
    }
    const Operand mixed = mixed_values(node_, steps.back(), values_);
    return {node_.input(0).rank() == 4 ? mixed : join_heads(node_, swap_heads(node_, mixed)), keys_,
            values_, steps[shown]};
  }

 private:
  enum : std::uint8_t { kMask = 3, kPastKeys, kPastValues, kLengths };

  Operand by_heads(std::size_t index, const std::string& heads) const {
    return node_.input(0).rank() == 4 ? node_.input_like(index)
                                      : swap_heads(node_, split_heads(node_, index, heads));
  }

  /// How many of a sequence's keys are no padding.
  Expr length(const Point& p) const {
    if (!node_.fit(kLengths, {scores_[0]}) || node_.has_input(kPastKeys)) {
      throw InputError("{}, but it needs one length for each sequence, and no past beside it",
                       node_.describe(kLengths));
    }
    return converted(Type::int64, node_.input(kLengths).at({p[0]}));
  }

  /// Whether a query may see a key, going by their places alone.
  Expr is_in_sight(const Point& p) const {
    std::vector<Expr> conditions;
    Expr query = p[2] + (node_.has_input(kPastKeys) ? node_.input(kPastKeys).shape[2] : 0);
    if (node_.has_input(kLengths)) {
      query = p[2] - scores_[2] + length(p);
      conditions.push_back(less(p[3], length(p)));
    }
    if (node_.flag("is_causal")) {
      conditions.push_back(less_equal(p[3], query));
    }
    for (const auto& [name, distance] : {std::pair("left_window_size", query - p[3]),
                                         std::pair("right_window_size", p[3] - query)}) {
      if (const std::int64_t most = node_.integer(name, -1); most >= 0) {
        conditions.push_back(less_equal(distance, std::min(most, kMaxElements)));
      }
    }
    return all_of(conditions);
  }

  /// From opset 24 on, the keys past the end of a short mask are hidden.
  Expr under_mask(const Expr& score, const Point& p) const {
    const Operand& mask = node_.input(kMask);
    const bool is_short = mask.rank() > 0 && (node_.opset() >= 24 || mask.shape.back() != 1) &&
                          node_.range(scores_[3] - mask.shape.back()).low >= 0;
    const Shape covered = is_short ? with_axis(scores_, 3, mask.shape.back()) : scores_;
    if (!node_.fit_within(kMask, covered)) {
      throw InputError("its mask {}, which does not broadcast to the scores {}",
                       node_.describe(kMask), node_.builder().text(scores_));
    }
    const Expr element = mask.broadcast_at(p);
    const Expr value = mask.type == Type::boolean ? select(element, score, hidden(score))
                                                  : score + converted(score.type(), element);
    return covered == scores_ ? value : select(less(p[3], covered[3]), value, hidden(score));
  }

  Operand masked(const Operand& scores) const {
    const Point p = variables_of(axes_for(scores_));
    const Expr score = node_.has_input(kMask) ? under_mask(scores.at(p), p) : scores.at(p);
    return score == scores.at(p) && is_in_sight(p).constant()
               ? scores
               : node_.define(
                     {"mask", axes_for(scores_), select(is_in_sight(p), score, hidden(score))});
  }

  const Node& node_;
  Operand queries_;
  Operand keys_;
  Operand values_;
  Shape scores_;
};

Outputs attention(const Node& node) {
  require_three_or_four_axes(node, 3);
  Outputs outputs = Attention(node).outputs();
  for (Operand& output : outputs) {
    output = node.typed_like(0, output);
  }
  return outputs;
}

/// The cosines or sines of input `index`, as [batch, token, pair].
Operand angles(const Node& node, std::size_t index, const Shape& wanted) {
  constexpr std::size_t kPositions = 3;
  if (!node.has_input(kPositions)) {
    node.fit_within(index, wanted);
  }
  Operand table = node.input_like(index);
  if (node.has_input(kPositions) && table.rank() == 2 && node.input(kPositions).rank() == 2) {
    node.fit_within(kPositions, part(wanted, 0, 2));
    table = rows_at(node, index, kPositions);
  } else if (node.has_input(kPositions)) {
    throw InputError("{}, and {}, but both need 2 axes", node.describe(index),
                     node.describe(kPositions));
  }
  if (table.rank() != 3 || table.shape[2] != wanted[2] ||
      broadcast_shapes(wanted, table.shape) != wanted) {
    throw InputError("{}, but it must give the shape {}, as [batch, token, pair]",
                     node.describe(index), node.builder().text(wanted));
  }
  return table;
}

Outputs rotary_embedding(const Node& node) {
  require_three_or_four_axes(node, 1);
  const bool has_heads = node.input(0).rank() == 4;
  const Operand x = has_heads ? node.input(0) : split_heads(node, 0, "num_heads");
  const std::size_t tokens = has_heads ? 2 : 1;
  const std::int64_t features = node.fixed(x.shape[3], "the size of a head");
  const std::int64_t given = node.integer("rotary_embedding_dim", 0);
  const std::int64_t turned = given == 0 ? features : given;
  if (turned < 2 || turned > features || turned % 2 != 0) {
    throw InputError("it cannot rotate {} of a head's {} features in pairs", turned, features);
  }
  const std::int64_t half = turned / 2;
  const Operand cosines = angles(node, 1, {x.shape[0], x.shape[tokens], half});
  const Operand sines = angles(node, 2, {x.shape[0], x.shape[tokens], half});
  const Operand y = rotated(node, x, tokens, {cosines, sines, node.flag("interleaved")});
  return has_heads ? y : join_heads(node, y);
}

}  // namespace

Operators attention_operators() {
  return {
      {"Attention",
       {attention, 23, 7, Takes::floats,
        "is_causal kv_num_heads left_window_size q_num_heads qk_matmul_output_mode "
        "right_window_size scale softcap softmax_precision",
        "The softmax is in float32. A query that may see no key gives zeros."}},
      {"RotaryEmbedding",
       {rotary_embedding, 23, 4, Takes::floats, "interleaved num_heads rotary_embedding_dim"}},
  };
}

}  // namespace tunefarm::importer
