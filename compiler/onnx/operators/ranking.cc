// Operators that keep the best of some scores.

#include <array>

#include "compiler/onnx/control.h"
#include "compiler/onnx/operators/searching.h"

namespace tunefarm::importer {
namespace {

Outputs top_k(const Node& node) {
  const std::int64_t last = node.input(0).rank() - 1;
  const auto axis = static_cast<std::int64_t>(node.axis(node.integer("axis", -1), last + 1));
  const Expr length = node.input(0).shape[axis];
  if (node.opset() >= 10) {
    node.scalar(1);
  }
  const Expr count =
      node.extent(node.opset() < 10 ? node.integer("k") : node.indices(1)[0], length);
  if (!count.constant() || !node.fit_at_least(0, axis, count.integer())) {
    node.require(less_equal(count, length),
                 "its k must be at most the extent of the axis that it chooses along");
  }
  const Operand x = moved(node, node.input(0), axis, last);
  const Operand rows = reshaped(node, x, {node.product(part(x.shape, 0, last)), x.shape[last]});
  const Operand keys = node.define("keys", rows.shape, [&](const Point& p) {
    const Expr key = order_key(rows.at(p));
    return node.integer("largest", 1) != 0 ? binary(Op::bit_xor, key, number(key, -1)) : key;
  });
  const Operand places =
      count == 1 ? position_of(node, keys, 1, Op::min, true) : least_places(node, keys, count);
  const auto restored = [&](const Operand& found) {
    return moved(node, reshaped(node, found, with_axis(x.shape, last, count)), last, axis);
  };
  return {restored(picked(node, rows, places)), restored(places)};
}

Outputs hardmax(const Node& node) {
  const Operand& x = node.input(0);
  const auto axis = static_cast<std::int64_t>(
      node.axis(node.integer("axis", node.opset() < 13 ? 1 : -1), x.rank()));
  const Operand rows =
      node.opset() < 13
          ? reshaped(node, x,
                     joined(part(x.shape, 0, axis), {node.product(part(x.shape, axis, x.rank()))}))
          : x;
  const Operand best = position_of(node, rows, axis, Op::max, true);
  return reshaped(node,
                  node.define("hardmax", rows.shape,
                              [&](const Point& p) {
                                return cast(x.type, equal(p[axis], best.broadcast_at(p)));
                              }),
                  x.shape);
}

/// Each round takes the best box that is left in each class, and drops those that overlap it.
class Suppression {
 public:
  explicit Suppression(const Node& node) : node_(node), scores_(node.float_input(kScores)) {
    if (scores_.rank() != 3 || !node.fit(kBoxes, {scores_.shape[0], scores_.shape[2], 4})) {
      throw InputError("{}, and {}, but they must be [batch, box, 4] and [batch, class, box]",
                       node.describe(kBoxes), node.describe(kScores));
    }
    for (std::int64_t side = 0; side < 4; ++side) {
      sides_[side] = node.define("side", {scores_.shape[0], scores_.shape[2]},
                                 [&](const Point& p) { return side_of(p, side); });
    }
  }

  Operand selected() const {
    const Operand start = node_.define("keys", scores_.shape, [&](const Point& p) {
      const Expr key = order_key(scores_.at(p));
      return node_.has_input(kLeastScore)
                 ? select(less(setting(kLeastScore), scores_.at(p)), key, dropped(key))
                 : key;
    });
    const Expr& boxes = scores_.shape[2];
    const Expr most =
        node_.has_input(kMostBoxes) ? clamp(node_.indices(kMostBoxes).at(0), 0, boxes) : 0;
    const Round all =
        repeat(node_, node_.extent(most, boxes), start,
               [&](const Expr& /*step*/, const Outputs& left) { return take_best(left[0]); });
    const Operand by_class = moved(node_, all.stacked[0], 0, 2);
    const Operand taken = reshaped(node_, by_class, {node_.product(by_class.shape)});
    const Operand places = places_where(
        node_, taken.shape[0], [&](const Expr& i) { return less_equal(0, taken.at({i})); });
    return node_.define("indices", {places.shape[0], 3}, [&](const Point& p) {
      const Expr place = clamped(places.at({p[0]}), taken.shape[0]);
      return piecewise(p[1], {1, 2, 3},
                       with_axis(indices_at(place, by_class.shape), 2, taken.at({place})));
    });
  }

 private:
  enum : std::uint8_t { kBoxes, kScores, kMostBoxes, kMostOverlap, kLeastScore };

  static Expr dropped(const Expr& key) { return integer_literal(key.type(), lowest(key.type())); }

  Expr setting(std::size_t index) const {
    return node_.has_input(index) ? converted(scores_.type, node_.scalar(index))
                                  : literal(scores_.type, 0);
  }

  /// The two low ones, and then the two high ones.
  Expr side_of(const Point& box, std::int64_t side) const {
    const Expr first = node_.input_like(kBoxes, kScores).at(joined(box, {side % 2}));
    const Expr second = node_.input(kBoxes).at(joined(box, {side % 2 + 2}));
    if (node_.flag("center_point_box")) {
      return binary(side < 2 ? Op::sub : Op::add, first, second * number(second, 0.5));
    }
    return binary(side < 2 ? Op::min : Op::max, first, second);
  }

  Expr overlap(const Point& one, const Point& other) const {
    const auto span = [&](const Point& a, const Point& b, std::size_t axis) {
      const Expr length = minimum(sides_[axis + 2].at(a), sides_[axis + 2].at(b)) -
                          maximum(sides_[axis].at(a), sides_[axis].at(b));
      return maximum(length, number(length, 0));
    };
    const auto area = [&](const Point& box) {
      return (sides_[2].at(box) - sides_[0].at(box)) * (sides_[3].at(box) - sides_[1].at(box));
    };
    const Expr shared = span(one, other, 0) * span(one, other, 1);
    return shared / (area(one) + area(other) - shared);
  }

  Round take_best(const Operand& keys) const {
    const Operand best = position_of(node_, keys, 2, Op::max, false);
    const auto best_of = [&](const Point& p) {
      return clamped(best.at({p[0], p[1]}), keys.shape[2]);
    };
    const Operand taken = node_.define("taken", best.shape, [&](const Point& p) {
      const Expr key = keys.at(joined(p, {best_of(p)}));
      return select(equal(key, dropped(key)), -1, best_of(p));
    });
    const Operand left = node_.define("suppress", keys.shape, [&](const Point& p) {
      const Expr goes =
          either(equal(p[2], best_of(p)),
                 less(setting(kMostOverlap), overlap({p[0], p[2]}, {p[0], best_of(p)})));
      return select(goes, dropped(keys.at(p)), keys.at(p));
    });
    const Operand any = reduced(node_, {"any", Op::max, taken.shape, {0, 1}, false},
                                [&](const Point& p) { return taken.at(p); });
    return {.carried = left, .stacked = taken, .goes_on = less_equal(0, any.at({}))};
  }

  const Node& node_;
  const Operand& scores_;
  std::array<Operand, 4> sides_;
};

Outputs non_max_suppression(const Node& node) {
  return Suppression(node).selected();
}

}  // namespace

Operators ranking_operators() {
  using enum Takes;
  return {
      {"Hardmax", {hardmax, 1, 1, floats, "axis"}},
      {"NonMaxSuppression", {non_max_suppression, 10, 5, floats, "center_point_box"}},
      {"TopK", {top_k, 1, 2, numbers, "axis k largest sorted"}},
  };
}

}  // namespace tunefarm::importer
