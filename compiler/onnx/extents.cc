#include "compiler/onnx/extents.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "compiler/ir/affine.h"
#include "compiler/ir/task.h"
#include "compiler/ir/value.h"
#include "support/hash.h"

namespace tunefarm::importer {
namespace {

/// A formula's value at each value of its size.
using Table = std::vector<std::int64_t>;

constexpr std::int64_t kLongestTable = 1 << 20;

Table table_of(const Expr& formula, Range range) {
  if (formula.operands().empty()) {
    Table table(range.high - range.low + 1, formula.integer());
    if (formula.op() == Op::variable) {
      std::iota(table.begin(), table.end(), range.low);
    }
    return table;
  }
  Table table = table_of(formula[0], range);
  std::ranges::transform(table, table_of(formula[1], range), table.begin(),
                         [&](std::int64_t a, std::int64_t b) {
                           return apply(formula.op(), Type::int64, {a}, {b}).integer;
                         });
  return table;
}

/// The staircase of even steps that starts as `table` does.
Expr staircase(const Table& table, const Expr& position) {
  const auto first = std::ranges::adjacent_find(table, std::not_equal_to());
  if (first == table.end()) {
    return table[0];
  }
  const auto second = std::adjacent_find(first + 1, table.end(), std::not_equal_to());
  const std::int64_t before = first - table.begin() + 1;
  const std::int64_t width =
      second != table.end() ? second - first : std::max(before, table.end() - first - 1);
  return table[0] + (position + (width - before)) / width * (first[1] - first[0]);
}

}  // namespace

Expr Extents::canonical(const Expr& extent) {
  Expr simple = simplify(extent, sizes_);
  std::set<std::string> used;
  bool is_plain = true;
  bool is_polynomial = true;
  visit(simple, [&](const Expr& node) {
    const Op op = node.op();
    if (op == Op::variable) {
      used.insert(node.name());
    }
    is_plain &= node.type() == Type::int64 && op != Op::read;
    is_polynomial &= node.operands().empty() || op == Op::add || op == Op::sub || op == Op::mul;
  });
  if (used.size() != 1 || !is_plain || is_polynomial) {
    return simple;
  }
  if (!known_.contains(simple)) {
    known_.emplace(simple, identify(simple, *used.begin()));
  }
  return known_.at(simple);
}

Expr Extents::identify(const Expr& formula, const std::string& size) {
  const Range range = sizes_.at(size);
  const std::int64_t count = range.high - range.low + 1;
  if (count > kLongestTable || count * formula.nodes() > fund_) {
    return formula;
  }
  fund_ -= count * formula.nodes();
  const Table table = table_of(formula, range);
  const auto [least, most] = std::ranges::minmax(table);
  if (least < -kMaxElements || most > kMaxElements) {
    return formula;
  }
  Expr stairs = simplify(staircase(table, variable(size) - range.low), sizes_);
  if (table_of(stairs, range) == table) {
    return stairs;
  }
  // The bound is what lets later passes see that it is positive.
  const std::string bytes(reinterpret_cast<const char*>(table.data()),
                          table.size() * sizeof table[0]);
  return by_values_.emplace(content_hash(size + bytes), simplify(maximum(formula, least), sizes_))
      .first->second;
}

}  // namespace tunefarm::importer
