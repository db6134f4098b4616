#include "compiler/onnx/operators/searching.h"

#include "compiler/onnx/control.h"

namespace tunefarm::importer {
namespace {

/// Up to this many, comparing all pairs is quicker than a loop.
constexpr std::int64_t kFewEnough = 128;

Operand lone(const Node& node, const Expr& value) {
  return node.define({"state", {}, value});
}

/// For each point of `shape`, a total over all the places `k` of a row of `length`.
Operand total_over(const Node& node, const Shape& shape, const Expr& length,
                   const std::function<Expr(const Point&, const Expr& k)>& term) {
  const std::vector<Axis> axes = axes_for(shape);
  return node.define({"count", axes, term(variables_of(axes), variable("k")), {{"k", length}}});
}

Expr comes_before(const Expr& key, const Expr& place, const Expr& other_key,
                  const Expr& other_place) {
  return either(less(key, other_key), all_of({equal(key, other_key), less(place, other_place)}));
}

Operand sorted_by_counting(const Node& node, const Operand& keys) {
  const Operand ranks =
      total_over(node, keys.shape, keys.shape[1], [&](const Point& p, const Expr& k) {
        return cast(Type::int64, comes_before(keys.at({p[0], k}), k, keys.at(p), p[1]));
      });
  return total_over(node, keys.shape, keys.shape[1], [&](const Point& p, const Expr& k) {
    return select(equal(ranks.at({p[0], k}), p[1]), k, 0);
  });
}

/// Batcher's bitonic network, in the form whose comparisons all rise, so that it takes any length.
/// It merges runs into blocks by folding each block, and then by halves, quarters and so on.
Operand sorted_by_network(const Node& node, const Operand& unsorted) {
  const Shape& shape = unsorted.shape;
  const Outputs start{unsorted, node.define("places", shape, [](const Point& p) { return p[1]; }),
                      lone(node, 1), lone(node, 1)};
  const auto exchange = [&](const Expr& /*step*/, const Outputs& now) {
    const Expr run = now[2].at({});
    const Expr distance = now[3].at({});
    const Operand sources = node.define("exchange", shape, [&](const Point& p) {
      const Expr partner =
          binary(Op::bit_xor, p[1], select(equal(distance, run), run * 2 - 1, distance));
      const Point q{p[0], clamped(partner, shape[1])};
      const Expr swaps = equal(comes_before(now[0].at(q), now[1].at(q), now[0].at(p), now[1].at(p)),
                               less(p[1], partner));
      return select(all_of({less(partner, shape[1]), swaps}), q[1], p[1]);
    });
    const Expr ends = equal(distance, 1);
    const Operand next_run = lone(node, select(ends, run * 2, run));
    return Round{.carried = {picked(node, now[0], sources), picked(node, now[1], sources), next_run,
                             lone(node, select(ends, run * 2, distance / 2))},
                 .goes_on = less(next_run.at({}), shape[1])};
  };
  return repeat(node, endless(), start, exchange).carried[1];
}

/// The key that is `count`th from the least in each row, found bit by bit.
Operand key_at_rank(const Node& node, const Operand& keys, const Expr& count) {
  const Type type = keys.type;
  const Type bits = type == Type::int32 ? Type::uint32 : Type::uint64;
  const Shape rows{keys.shape[0]};
  const auto refine = [&](const Expr& step, const Outputs& now) {
    const Expr bit = reinterpret(
        type, binary(Op::shift_right, integer_literal(bits, lowest(type)), cast(bits, step)));
    const Operand below = total_over(node, rows, keys.shape[1], [&](const Point& p, const Expr& k) {
      return cast(type, less(keys.at({p[0], k}), now[0].at(p) + bit));
    });
    return Round{node.define("bound", rows, [&](const Point& p) {
      return now[0].at(p) +
             select(less(cast(Type::int64, below.at(p)), count), bit, number(bit, 0));
    })};
  };
  return repeat(node, 8 * bytes_of(type),
                node.define({"fill", axes_for(rows), integer_literal(type, lowest(type))}), refine)
      .carried[0];
}

}  // namespace

Operand places_passing(const Node& node, const Operand& totals, const Expr& count) {
  const Shape shape{totals.shape[0], count};
  const Expr& length = totals.shape[1];
  if (node.range(length).high <= kFewEnough) {
    return total_over(node, shape, length, [&](const Point& p, const Expr& k) {
      return cast(Type::int64, less_equal(totals.at({p[0], k}), p[1]));
    });
  }
  const auto halve = [&](const Expr& /*step*/, const Outputs& now) {
    const Expr half = now[1].at({}) / 2;
    const Operand firsts = node.define("search", shape, [&](const Point& p) {
      const Expr middle = now[0].at(p) + half;
      return select(less_equal(totals.at({p[0], clamped(middle - 1, length)}), p[1]), middle,
                    now[0].at(p));
    });
    const Operand left = lone(node, now[1].at({}) - half);
    return Round{.carried = {firsts, left}, .goes_on = less(1, left.at({}))};
  };
  return repeat(node, endless(), {node.define({"fill", axes_for(shape), 0}), lone(node, length)},
                halve)
      .carried[0];
}

Operand places_where(const Node& node, const Expr& length,
                     const std::function<Expr(const Expr&)>& holds) {
  const Operand flags = node.define("flags", {1, length},
                                    [&](const Point& p) { return cast(Type::int64, holds(p[1])); });
  const Operand totals = running(node, flags, 1, Op::add);
  const Expr count =
      node.extent(select(less(0, length), totals.at({0, maximum(length - 1, 0)}), 0), length);
  return reshaped(node, places_passing(node, totals, count), {count});
}

Expr order_key(const Expr& x) {
  const Type type =
      holds(Type::int32, x.type()) || x.type() == Type::float32 ? Type::int32 : Type::int64;
  if (!is_float(x.type())) {
    return x.type() == Type::uint64 ? binary(Op::bit_xor, reinterpret(type, x), lowest(type))
                                    : cast(type, x);
  }
  const Expr top = integer_literal(type, highest(type));
  const Expr bits = reinterpret(type, x + number(x, 0));  // The sum makes both zeros one.
  return select(is_nan(x), top,
                select(less(bits, number(bits, 0)), binary(Op::bit_xor, bits, top), bits));
}

Operand sorted_places(const Node& node, const Operand& keys) {
  return node.range(keys.shape[1]).high <= kFewEnough ? sorted_by_counting(node, keys)
                                                      : sorted_by_network(node, keys);
}

Operand least_places(const Node& node, const Operand& keys, const Expr& count) {
  const Expr& length = keys.shape[1];
  const Shape shape{keys.shape[0], count};
  if (node.range(length).high <= kFewEnough || count == length) {
    const Operand all = sorted_places(node, keys);
    return node.define("slice", shape,
                       [&](const Point& p) { return all.at({p[0], minimum(p[1], length - 1)}); });
  }
  // One running sum counts both the keys below the bound, in its high half, and those at it.
  constexpr std::int64_t kHigh = std::int64_t{1} << 32;
  const Operand bounds = key_at_rank(node, keys, count);
  const Operand both =
      running(node,
              node.define("flags", keys.shape,
                          [&](const Point& p) {
                            return select(less(keys.at(p), bounds.at({p[0]})), kHigh,
                                          cast(Type::int64, equal(keys.at(p), bounds.at({p[0]}))));
                          }),
              1, Op::add);
  const Operand taken = node.define("taken", keys.shape, [&](const Point& p) {
    return both.at(p) / kHigh +
           minimum(both.at(p) % kHigh, count - both.at({p[0], length - 1}) / kHigh);
  });
  const Operand places = places_passing(node, taken, count);
  return picked(node, places, sorted_places(node, picked(node, keys, places)));
}

Operand picked(const Node& node, const Operand& x, const Operand& places) {
  return node.define("gather", places.shape, [&](const Point& p) {
    return x.at({p[0], clamped(places.at(p), x.shape[1])});
  });
}

}  // namespace tunefarm::importer
