#include "compiler/onnx/operators/heads.h"

#include <limits>

namespace tunefarm::importer {

Operand split_heads(const Node& node, std::size_t index, const std::string& heads) {
  const Operand& x = node.input_like(index);
  const std::int64_t width = node.fixed(x.shape.back(), "the width of " + node.name(index));
  const std::int64_t count = node.integer(heads);
  if (count < 1 || width % count != 0) {
    throw InputError("{} = {} does not divide the last axis: {}", heads, count,
                     node.describe(index));
  }
  return reshaped(node, x, {x.shape[0], x.shape[1], count, width / count});
}

Operand swap_heads(const Node& node, const Operand& x) {
  return node.define("transpose", {x.shape[0], x.shape[2], x.shape[1], x.shape[3]},
                     [&](const Point& p) { return x.at({p[0], p[2], p[1], p[3]}); });
}

Operand join_heads(const Node& node, const Operand& x) {
  return reshaped(node, x, {x.shape[0], x.shape[1], node.product(part(x.shape, 2, 4))});
}

Operand after_past(const Node& node, std::size_t past, const Operand& fresh) {
  if (!node.has_input(past)) {
    return fresh;
  }
  const Operand& before = node.input_like(past);
  if (before.rank() != 4 || with_axis(before.shape, 2, 0) != with_axis(fresh.shape, 2, 0)) {
    throw InputError("its past {}, which cannot come before {}", node.describe(past),
                     node.builder().text(fresh.shape));
  }
  return concatenated(node, {before, fresh}, 2);
}

void check_heads(const Node& node, const Operand& queries, const Operand& keys,
                 const Operand& values) {
  const std::int64_t heads = node.fixed(queries.shape[1], "the number of heads");
  const std::int64_t shared = node.fixed(keys.shape[1], "the number of heads");
  if (part(keys.shape, 0, 3) != part(values.shape, 0, 3) || shared < 1 || heads % shared != 0 ||
      keys.shape[0] != queries.shape[0] || keys.shape[3] != queries.shape[3]) {
    const ModuleBuilder& builder = node.builder();
    throw InputError(
        "as [batch, head, token, feature], its queries are {}, its keys {} and its values {}, "
        "which do not fit together",
        builder.text(queries.shape), builder.text(keys.shape), builder.text(values.shape));
  }
}

Operand scaled_scores(const Node& node, const Operand& queries, const Operand& keys,
                      std::optional<double> scale) {
  const std::vector<Axis> axes = axes_for(with_axis(queries.shape, 3, keys.shape[2]));
  const Point p = variables_of(axes);
  const Expr k = variable("k");
  const Expr head = p[1] / node.simplified(queries.shape[1] / keys.shape[1]);
  const Operand products =
      node.define({"matmul",
                   axes,
                   queries.at({p[0], p[1], p[2], k}) * keys.at({p[0], head, p[3], k}),
                   {{"k", queries.shape[3]}}});
  const Type type = products.type;
  const Expr usual = literal(type, 1) / unary(Op::sqrt, converted(type, queries.shape[3]));
  return node.define({"scale", axes, products.at(p) * (scale ? literal(type, *scale) : usual)});
}

Operand mixed_values(const Node& node, const Operand& shares, const Operand& values) {
  const std::vector<Axis> axes = axes_for(with_axis(shares.shape, 3, values.shape[3]));
  const Point p = variables_of(axes);
  const Expr k = variable("k");
  const Expr head = p[1] / node.simplified(shares.shape[1] / values.shape[1]);
  return node.define({"matmul",
                      axes,
                      shares.at({p[0], p[1], p[2], k}) * values.at({p[0], head, k, p[3]}),
                      {{"k", values.shape[2]}}});
}

Expr hidden(const Expr& score) {
  return literal(score.type(), -std::numeric_limits<double>::infinity());
}

}  // namespace tunefarm::importer
