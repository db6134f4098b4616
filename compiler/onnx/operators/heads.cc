#include "compiler/onnx/operators/heads.h"

#include <limits>

#include "compiler/onnx/fitting.h"
#include "compiler/onnx/operators/lookup.h"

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
  if (before.rank() != 4 || !node.fit(past, with_axis(fresh.shape, 2, before.shape[2]))) {
    throw InputError("its past {}, which cannot come before {}", node.describe(past),
                     node.builder().text(fresh.shape));
  }
  return concatenated(node, {before, fresh}, 2);
}

void fit_heads(const Node& node, const Operand& queries, Operand& keys, Operand& values) {
  const std::int64_t heads = node.fixed(queries.shape[1], "the number of heads");
  const std::int64_t shared = node.fixed(keys.shape[1], "the number of heads");
  const auto fit = [&](Operand& x, const Expr& features) {
    const std::optional<Operand> same =
        fitted(node, x, {queries.shape[0], shared, keys.shape[2], features});
    x = same.value_or(x);
    return same.has_value();
  };
  if (shared < 1 || heads % shared != 0 || !fit(keys, queries.shape[3]) ||
      !fit(values, values.shape[3])) {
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

Operand capped(const Node& node, const Operand& scores) {
  const Expr cap = literal(scores.type, node.real("softcap", 0));
  return cap.real() <= 0 ? scores : node.define("cap", scores.shape, [&](const Point& p) {
    return unary(Op::tanh, scores.at(p) / cap) * cap;
  });
}

Operand rows_at(const Node& node, std::size_t table, std::size_t positions) {
  const Operand& rows = node.input_like(table);
  const Lookup lookup{0, node.input(positions).shape, indices_of(node, positions), table,
                      positions};
  check(node, lookup);
  return node.define("gather", joined(lookup.shape, {rows.shape[1]}), [&](const Point& p) {
    return rows.at({safe_index(lookup.index({p[0], p[1]}), rows.shape[0]), p[2]});
  });
}

Operand rotated(const Node& node, const Operand& x, std::size_t tokens, const Rotation& rotation) {
  const Expr half = rotation.cosines.shape[2];
  return node.define("rotate", x.shape, [&](const Point& p) {
    const Expr& feature = p[3];
    const auto turned = [&](Op op, const Expr& pair, const Expr& partner) {
      const Point angle{p[0], p[tokens], pair};
      return binary(op, x.at(p) * rotation.cosines.broadcast_at(angle),
                    x.at(with_axis(p, 3, partner)) * rotation.sines.broadcast_at(angle));
    };
    const Expr pair = feature / 2;
    const Expr value = rotation.pairs_neighbours
                           ? select(equal(feature % 2, 0), turned(Op::sub, pair, 2 * pair + 1),
                                    turned(Op::add, pair, 2 * pair))
                           : select(less(feature, half), turned(Op::sub, feature, feature + half),
                                    turned(Op::add, feature - half, feature - half));
    return select(less(feature, 2 * half), value, x.at(p));
  });
}

Expr hidden(const Expr& score) {
  return literal(score.type(), -std::numeric_limits<double>::infinity());
}

}  // namespace tunefarm::importer
