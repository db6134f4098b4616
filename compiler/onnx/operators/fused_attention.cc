// Attention as ONNX Runtime's optimisers write it.

#include <array>

#include "compiler/onnx/operators/heads.h"
#include "support/text.h"

namespace tunefarm::importer {
namespace {

/// The numbers of the node's inputs that change its scores.
struct Masks {
  std::size_t padding;
  std::size_t bias;
};

/// Whether the key of the score at `p` is no padding.
Expr is_kept(const Node& node, std::size_t index, const Shape& scores, const Point& p) {
  const Operand& mask = node.index_input(index);
  const auto at = [&](const Point& place) { return converted(Type::int64, mask.at(place)); };
  const Expr& batch = scores[0];
  if (mask.shape != Shape{node.simplified(batch * 2)} && node.fit(index, {batch})) {
    return less(p[3], at({p[0]}));
  }
  if (mask.shape == Shape{node.simplified(batch * 2)}) {
    return all_of({less(p[3], at({p[0]})), less_equal(at({p[0] + batch}), p[3])});
  }
  if (node.fit(index, {batch, scores[3]})) {
    return less(0, at({p[0], p[3]}));
  }
  if (node.fit(index, {batch, scores[2], scores[3]})) {
    return less(0, at({p[0], p[2], p[3]}));
  }
  throw InputError(
      "its mask {}, which does not fit the scores {}\nit takes [batch] ends, [2 * batch] ends and "
      "starts, [batch, key] or [batch, query, key]",
      node.describe(index), node.builder().text(scores));
}

/// Gives [batch, token, features]. The first `past` keys come before every query.
Operand attend(const Node& node, std::array<Operand, 3> parts, const Masks& masks,
               const Expr& past) {
  auto& [queries, keys, values] = parts;
  fit_heads(node, queries, keys, values);
  const double scale = node.real("scale", 0);
  const Operand scores =
      scaled_scores(node, queries, keys, scale == 0 ? std::nullopt : std::optional(scale));
  const Point p = variables_of(axes_for(scores.shape));
  Expr score = scores.at(p);
  if (node.has_input(masks.padding)) {
    score = score + select(is_kept(node, masks.padding, scores.shape, p), number(score, 0),
                           number(score, node.real("mask_filter_value", -10000)));
  }
  if (node.has_input(masks.bias)) {
    node.float_input(masks.bias);
    if (!node.fit_within(masks.bias, scores.shape)) {
      throw InputError("its bias {}, which does not broadcast to the scores {}",
                       node.describe(masks.bias), node.builder().text(scores.shape));
    }
    score = score + node.input(masks.bias).broadcast_at(p);
  }
  if (node.flag("unidirectional")) {
    score = select(less_equal(p[3], p[2] + past), score, hidden(score));
  }
  const Operand masked =
      score == scores.at(p) ? scores : node.define({"mask", axes_for(scores.shape), score});
  const Operand shares = softmax_of(node, masked, {3}, Softmax::plain);
  return join_heads(node, swap_heads(node, mixed_values(node, shares, values)));
}

/// So many entries along the last axis of `x`, from `first` on.
Operand columns_of(const Node& node, const Operand& x, const Expr& first, const Expr& count) {
  const std::size_t last = x.shape.size() - 1;
  return node.define("slice", with_axis(x.shape, last, count),
                     [&](const Point& p) { return x.at(with_axis(p, last, p.back() + first)); });
}

/// `x`, which stands for input `index`, with its part of input `bias`, and by heads.
Operand biased_heads(const Node& node, std::size_t index, Operand x, std::size_t bias,
                     const Expr& first) {
  if (x.rank() != 3) {
    throw InputError("its input {}, but must be [batch, token, features]", node.describe(index));
  }
  if (node.has_input(bias)) {
    const Operand& all = node.float_input(bias);
    if (all.rank() != 1 || node.range(all.shape[0] - first - x.shape[2]).low < 0) {
      throw InputError(
          "its bias {}, but needs a value for each feature of the queries, the keys "
          "and the values",
          node.describe(bias));
    }
    x = as("Add", node, {{index, x}, {bias, columns_of(node, all, first, x.shape[2])}});
  }
  return swap_heads(node, split_heads(node.with_inputs({{index, x}}), 0, "num_heads"));
}

Outputs projected_attention(const Node& node) {
  enum : std::uint8_t { kWeights = 1, kBias, kMask, kPast, kScoreBias };
  const Operand& weights = node.float_input(kWeights);
  const std::int64_t all = weights.rank() == 2 ? node.fixed(weights.shape[1], "their width") : 0;
  const Integers widths = node.integers("qkv_hidden_sizes", Integers(3, all / 3));
  if (widths.size() != 3 || std::ranges::min(widths) < 1 || std::ranges::max(widths) > all ||
      widths[0] + widths[1] + widths[2] != all) {
    throw InputError("its weights {}, which do not split into queries, keys and values of {}",
                     node.describe(kWeights), bracketed(widths));
  }
  if (node.flag("do_rotary") || node.flag("past_present_share_buffer")) {
    throw InputError("tunefarm lacks do_rotary and past_present_share_buffer");
  }
  if (node.has_input(kPast) && (node.input(kPast).rank() != 5 || node.input(kPast).shape[0] != 2)) {
    throw InputError("its past {}, but must be [2, batch, head, token, feature]",
                     node.describe(kPast));
  }
  std::array<Operand, 3> parts;
  for (std::int64_t i = 0, first = 0; i < 3; first += widths[i++]) {
    const Operand own = columns_of(node, weights, first, widths[i]);
    parts[i] = biased_heads(node, 0, as("MatMul", node, {{0, node.input(0)}, {kWeights, own}}),
                            kBias, first);
    if (i > 0 && node.has_input(kPast)) {
      const Operand& both = node.float_input(kPast);
      const Operand past = node.define("slice", part(both.shape, 1, 5),
                                       [&](const Point& p) { return both.at(joined({i - 1}, p)); });
      parts[i] = after_past(node.with_inputs({{0, parts[i]}, {kPast, past}}), 1, parts[i]);
    }
  }
  Outputs outputs = attend(node, parts, {kMask, kScoreBias}, parts[1].shape[2] - parts[0].shape[2]);
  if (node.wants_output(1) && parts[1].shape == parts[2].shape) {
    const Shape one = joined({1}, parts[1].shape);
    outputs.push_back(node.typed_like(
        0, concatenated(node, {reshaped(node, parts[1], one), reshaped(node, parts[2], one)}, 0)));
  }
  return outputs;
}

Outputs multi_head_attention(const Node& node) {
  enum : std::uint8_t { kBias = 3, kMask, kScoreBias, kPastKeys };
  std::array<Operand, 3> parts;
  Expr first = 0;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const Operand& x = node.input_like(i);
    parts[i] = i > 0 && x.rank() == 4 ? x : biased_heads(node, i, x, kBias, first);
    first = node.simplified(first + x.shape.back());
    parts[i] = i > 0 ? after_past(node, kPastKeys + i - 1, parts[i]) : parts[i];
  }
  const Expr past = node.has_input(kPastKeys) ? node.input(kPastKeys).shape[2] : 0;
  return {attend(node, parts, {kMask, kScoreBias}, past), node.typed_like(0, parts[1]),
          node.typed_like(0, parts[2])};
}

}  // namespace

Operators fused_attention_operators() {
  return {
      {"com.microsoft.Attention",
       {projected_attention, 1, 6, Takes::floats,
        "do_rotary mask_filter_value num_heads past_present_share_buffer qkv_hidden_sizes scale "
        "unidirectional",
        "No rotation, and no buffer that the past and the present share."}},
      {"com.microsoft.MultiHeadAttention",
       {multi_head_attention, 1, 8, Takes::floats,
        "mask_filter_value num_heads scale unidirectional",
        "Queries, keys and values are three inputs."}},
  };
}

}  // namespace tunefarm::importer
