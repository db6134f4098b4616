#include "compiler/onnx/extents.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <set>

#include "compiler/ir/affine.h"
#include "compiler/ir/task.h"
#include "compiler/ir/value.h"
#include "support/hash.h"

namespace tunefarm::importer {
namespace {

/// A formula's value at each value of its size.
using Table = std::vector<std::int64_t>;

constexpr std::int64_t kLongestTable = 1 << 16;

Table points_to_try(Range range) {
  constexpr std::int64_t kStart = 1 << 12;
  constexpr std::int64_t kStretch = 64;
  const bool tries_all = range.high - range.low < kLongestTable;
  Table points(tries_all ? range.high - range.low + 1 : kStart);
  std::iota(points.begin(), points.end(), range.low);
  while (points.back() < range.high) {
    const std::int64_t first =
        std::min(points.back() + points.back() / 2, range.high - kStretch + 1);
    std::ranges::copy(std::views::iota(first, first + kStretch), std::back_inserter(points));
  }
  return points;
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

bool is_formula(const Expr& expr) {
  return expr.type() == Type::int64 && expr.op() <= Op::max && expr.op() != Op::read &&
         std::ranges::all_of(expr.operands(), is_formula);
}

Table values_at(const Expr& formula, const Table& points) {
  if (formula.operands().empty()) {
    return formula.op() == Op::variable ? points : Table(points.size(), formula.integer());
  }
  Table table = values_at(formula[0], points);
  std::ranges::transform(table, values_at(formula[1], points), table.begin(),
                         [&](std::int64_t a, std::int64_t b) {
                           return apply(formula.op(), Type::int64, {a}, {b}).integer;
                         });
  return table;
}

Expr Extents::canonical(const Expr& extent) {
  Expr simple = simplify(extent, sizes_);
  std::set<std::string> used;
  bool is_polynomial = true;
  visit(simple, [&](const Expr& node) {
    const Op op = node.op();
    if (op == Op::variable) {
      used.insert(node.name());
    }
    is_polynomial &= node.operands().empty() || op == Op::add || op == Op::sub || op == Op::mul;
  });
  if (used.size() != 1 || !is_formula(simple) || is_polynomial) {
    return simple;
  }
  if (!known_.contains(simple)) {
    const Range range = sizes_.at(*used.begin());
    const Expr same = known_.emplace(simple, identify(simple, *used.begin())).first->second;
    if (same != simple && range.high - range.low >= kLongestTable) {
      zeros_.emplace(*used.begin(), same - simple);
    }
  }
  return simplify(known_.at(simple), sizes_);
}

Expr Extents::identify(const Expr& formula, const std::string& size) {
  const Range range = sizes_.at(size);
  const Table points = points_to_try(range);
  const std::int64_t count = std::ssize(points);
  if (count * formula.nodes() > fund_) {
    return formula;
  }
  fund_ -= count * formula.nodes();
  const Table table = values_at(formula, points);
  const auto [least, most] = std::ranges::minmax(table);
  if (least < -kMaxOpenElements || most > kMaxOpenElements) {
    return formula;
  }
  Expr stairs = simplify(staircase(table, variable(size) - range.low), sizes_);
  if (values_at(stairs, points) == table) {
    return stairs;
  }
  // The bound is what lets later passes see that it is positive.
  const std::string bytes(reinterpret_cast<const char*>(table.data()),
                          table.size() * sizeof table[0]);
  return by_values_.emplace(content_hash(size + bytes), simplify(maximum(formula, least), sizes_))
      .first->second;
}

}  // namespace tunefarm::importer
