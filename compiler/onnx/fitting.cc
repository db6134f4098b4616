#include "compiler/onnx/fitting.h"

#include "support/basics.h"

namespace tunefarm::importer {
namespace {

enum class Truth : std::uint8_t { never, sometimes, always };

Truth are_equal(const Node& node, const Expr& a, const Expr& b) {
  const Expr gap = a == b ? 0 : node.simplified(a - b);
  if (gap == 0 || !may_be_zero(node.range(gap))) {
    return gap == 0 ? Truth::always : Truth::never;
  }
  ModuleBuilder& builder = node.builder();
  builder.relations().tie_namesakes(gap, builder.table());
  if (builder.is_certain()) {
    builder.relations().make_zero(gap, builder.table());
  }
  return Truth::sometimes;
}

void check_equal(const Node& node, const Expr& a, const Expr& b) {
  const ModuleBuilder& builder = node.builder();
  node.builder().act({action::Require{a, b,
                                      fmt::format("{}: it needs {} and {} to be equal",
                                                  node.label(), builder.text(a), builder.text(b)),
                                      true}});
}

/// Narrows the one size in `gap`, if it can, so that `gap` is never negative.
Truth is_natural(const Node& node, const Expr& given) {
  const Expr gap = node.simplified(given);
  ModuleBuilder& builder = node.builder();
  if (node.range(gap).low >= 0 || node.range(gap).high < 0) {
    return node.range(gap).low >= 0 ? Truth::always : Truth::never;
  }
  if (builder.is_certain()) {
    builder.relations().make_natural(gap, builder.table());
  }
  std::set<std::string> sizes;
  visit(gap, [&](const Expr& part) { sizes.insert(part.name()); });
  sizes.erase("");
  if (sizes.size() == 1 && builder.table().is_computed(gap) && builder.is_certain_after(gap)) {
    const std::string& size = *sizes.begin();
    if (const auto found = solve(gap, size, builder.sizes().at(size), may_be_natural);
        found && found->step == 1) {
      builder.table().narrow(size, found->range);
    }
  }
  return node.range(gap).low >= 0 ? Truth::always : Truth::sometimes;
}

/// 1 where `extent` is, and otherwise 0.
Expr is_one(const Expr& extent) {
  return maximum(minimum(extent, 2 - extent), 0);
}

bool may_stretch(const Node& node, const Expr& extent) {
  return extent != 1 && node.builder().table().is_computed(extent) &&
         may_be_zero(node.range(extent - 1));
}

std::optional<Expr> common_extent(const Node& node, const Expr& a, const Expr& b) {
  if (a == 1 || b == 1) {
    return a == 1 ? b : a;
  }
  const Truth equal = are_equal(node, a, b);
  if (equal == Truth::always || (!may_stretch(node, a) && !may_stretch(node, b))) {
    return equal == Truth::never ? std::nullopt : std::optional(is_plainer(node, b, a) ? b : a);
  }
  if (node.range(a).low > 1 || node.range(b).low > 1) {
    return node.range(a).low > 1 ? a : b;
  }
  Expr both = node.builder().table().add_computed(
      "size", node.label() + ": an extent of its result", {a, b});
  assign(node, both, a + (b - a) * is_one(a));
  return both;
}

/// `x` with `extent` along `axis`, where it has that or 1.
Operand stretched(const Node& node, const Operand& x, std::size_t axis, const Expr& extent) {
  const Expr own = x.shape[axis];
  const ModuleBuilder& builder = node.builder();
  node.builder().act({action::Require{
      own + (extent - own) * is_one(own), extent,
      fmt::format("{}: to broadcast, it needs {} and {} to be equal or one of them to be 1",
                  node.label(), builder.text(own), builder.text(extent)),
      true}});
  Operand wide = node.define("expand", with_axis(x.shape, axis, extent), [&](const Point& p) {
    return x.at(with_axis(p, axis, minimum(p[axis], own - 1)));
  });
  wide.stands_for = x.stands_for;
  return wide;
}

}  // namespace

bool equate(const Node& node, const Expr& a, const Expr& b) {
  const Truth equal = are_equal(node, a, b);
  if (equal == Truth::sometimes) {
    check_equal(node, a, b);
  }
  return equal != Truth::never;
}

std::optional<Operand> fitted(const Node& node, Operand x, const Shape& shape) {
  if (x.shape.size() != shape.size()) {
    return std::nullopt;
  }
  std::vector<std::size_t> unsure;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const Truth equal = are_equal(node, x.shape[axis], shape[axis]);
    if (equal == Truth::never) {
      return std::nullopt;
    }
    if (equal == Truth::sometimes) {
      unsure.push_back(axis);
    }
  }
  for (const std::size_t axis : unsure) {
    check_equal(node, x.shape[axis], shape[axis]);
  }
  if (!unsure.empty()) {
    return node.builder().view(x, shape);
  }
  x.shape = shape;
  return x;
}

std::optional<Operand> fitted_at_least(const Node& node, const Operand& x, std::size_t axis,
                                       std::int64_t least) {
  const Truth enough = is_natural(node, x.shape[axis] - least);
  if (enough != Truth::sometimes) {
    return enough == Truth::always ? std::optional(x) : std::nullopt;
  }
  const Expr size = node.builder().table().add_computed(
      "size", fmt::format("{}: axis {} of its input", node.label(), axis), {x.shape[axis]},
      {least, kMaxOpenSize});
  assign(node, size, x.shape[axis]);
  return node.builder().view(x, with_axis(x.shape, axis, size));
}

bool is_plainer(const Node& node, const Expr& a, const Expr& b) {
  const auto rank = [&](const Expr& extent) {
    return std::tuple(!extent.constant(), node.builder().table().is_computed(extent),
                      extent.nodes());
  };
  return rank(a) < rank(b);
}

std::optional<Shape> broadcast_together(const Node& node, const std::vector<Operand*>& operands,
                                        std::int64_t last) {
  Shape shape;
  for (const Operand* x : operands) {
    shape.resize(std::max(std::ssize(shape), x->rank() - last), 1);
  }
  const auto each_axis = [&](const auto& holds) {
    return std::ranges::all_of(operands, [&](Operand* x) {
      const std::int64_t own = x->rank() - last;
      return std::ranges::all_of(axes_between(0, own), [&](std::int64_t axis) {
        return holds(*x, axis, shape.end()[axis - own]);
      });
    });
  };
  const auto widen = [&](const Operand& x, std::size_t axis, Expr& extent) {
    const std::optional<Expr> both = common_extent(node, extent, x.shape[axis]);
    extent = both.value_or(extent);
    return both.has_value();
  };
  const auto conform = [&](Operand& x, std::size_t axis, const Expr& extent) {
    const Expr own = x.shape[axis];
    if (own == 1 || own == extent) {
      return true;
    }
    const bool stretches = node.simplified(own - extent) != 0 && may_be_zero(node.range(own - 1)) &&
                           node.builder().table().is_computed(own + extent);
    const std::optional<Operand> same = stretches
                                            ? stretched(node, x, axis, extent)
                                            : fitted(node, x, with_axis(x.shape, axis, extent));
    x = same.value_or(x);
    return same.has_value();
  };
  return each_axis(widen) && each_axis(conform) ? std::optional(shape) : std::nullopt;
}

Expr as_extent(const Node& node, const Expr& value, const std::optional<Expr>& most) {
  const std::optional<Expr> folded = node.builder().folder().fold_if_quick(value);
  const Expr simple =
      node.simplified(folded && is_formula(node.simplified(*folded)) ? *folded : value);
  const std::string origin = node.label() + ": an extent that it computes";
  if (!is_formula(simple)) {
    Expr size =
        node.builder().table().add_computed("size", origin, most ? Shape{0, *most} : Shape{});
    assign(node, size, simple);
    return size;
  }
  const Truth natural = is_natural(node, simple);
  if (natural == Truth::never) {
    throw InputError("it would give an extent of {}, which is negative",
                     node.builder().text(simple));
  }
  if (natural == Truth::sometimes) {
    node.builder().act(
        {action::Require{minimum(simple, 0), 0,
                         fmt::format("{}: it would give an extent of {}, which is negative",
                                     node.label(), node.builder().text(simple))}});
  }
  return node.simplified(maximum(simple, 0));
}

void assign(const Node& node, const Expr& size, const Expr& value) {
  ModuleBuilder& builder = node.builder();
  if (is_formula(value)) {
    builder.act({action::Assign{.sizes = {{size.name(), value}}}});
  } else {
    builder.act({action::Read{size.name(), builder.hold(node.define({"size", {}, value})).name}});
  }
}

}  // namespace tunefarm::importer
