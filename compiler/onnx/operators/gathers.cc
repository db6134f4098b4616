// Operators whose indices are data.

#include "compiler/onnx/operators.h"
#include "compiler/onnx/operators/lookup.h"

namespace tunefarm::importer {
namespace {

Outputs gather(const Node& node) {
  return gathered(node, node.integer("axis", 0));
}

Outputs gather_elements(const Node& node) {
  const Operand& x = node.input(0);
  const Lookup lookup = element_lookup(node);
  check(node, lookup);
  return node.define("gather", lookup.shape, [&](const Point& p) {
    return x.at(with_axis(p, lookup.axis, safe_index(lookup.index(p), x.shape[lookup.axis])));
  });
}

Outputs gather_nd(const Node& node) {
  const Operand& x = node.input(0);
  const Operand& indices = node.index_input(1);
  const std::int64_t batch = node.integer("batch_dims", 0);
  const std::int64_t points = indices.rank() - 1;
  const std::int64_t depth = points < 0 ? 0 : node.fixed(indices.shape.back(), "an index's length");
  if (batch < 0 || batch > points || depth < 1 || batch + depth > x.rank() ||
      !node.fit(1, joined(part(x.shape, 0, batch), part(indices.shape, batch, points + 1)))) {
    throw InputError("its indices do not fit its data with batch_dims = {}: {}, and {}", batch,
                     node.describe(0), node.describe(1));
  }
  const std::vector<Lookup> lookups = tuple_lookups(node, batch, depth);
  for (const Lookup& lookup : lookups) {
    check(node, lookup);
  }
  const Shape shape =
      joined(part(indices.shape, 0, points), part(x.shape, batch + depth, x.rank()));
  return node.define("gather", shape, [&](const Point& p) {
    Point source = part(p, 0, batch);
    for (const Lookup& lookup : lookups) {
      source.push_back(safe_index(lookup.index(part(p, 0, points)), x.shape[lookup.axis]));
    }
    return x.at(joined(source, part(p, points, std::ssize(p))));
  });
}

}  // namespace

Operand gathered(const Node& node, std::int64_t along) {
  const Operand& x = node.input(0);
  const auto axis = static_cast<std::int64_t>(node.axis(along, x.rank()));
  const Lookup lookup{static_cast<std::size_t>(axis), node.input(1).shape, indices_of(node)};
  check(node, lookup);
  const std::int64_t end = axis + std::ssize(lookup.shape);
  const Shape shape =
      joined(joined(part(x.shape, 0, axis), lookup.shape), part(x.shape, axis + 1, x.rank()));
  return node.define("gather", shape, [&](const Point& p) {
    const Expr index = safe_index(lookup.index(part(p, axis, end)), x.shape[axis]);
    return x.at(joined(joined(part(p, 0, axis), {index}), part(p, end, std::ssize(p))));
  });
}

Operators gather_operators() {
  using enum Takes;
  return {
      {"Gather", {gather, 1, 2, anything, "axis"}},
      {"GatherElements", {gather_elements, 11, 2, anything, "axis"}},
      {"GatherND", {gather_nd, 11, 2, anything, "batch_dims"}},
  };
}

}  // namespace tunefarm::importer
