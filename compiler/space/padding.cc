#include "compiler/space/padding.h"

#include <algorithm>

#include "compiler/ir/affine.h"
#include "compiler/ir/sizes.h"
#include "support/basics.h"

namespace tunefarm {
namespace {

/// Of the points of `axes`, the share at which `gap` is at least `least`.
double share_reaching(const Affine& gap, std::int64_t least, const std::vector<Axis>& axes,
                      const Ranges& typical) {
  constexpr std::int64_t kMostSamples = 32;
  const auto moves = [&](const Axis& axis) { return gap.terms.contains(variable(axis.name)); };
  const auto axis = std::ranges::find_if(axes, moves);
  if (axis == axes.end()) {
    return range_of(to_expr(gap), typical).high >= least ? 1 : 0;
  }
  Affine rest = gap;
  const std::int64_t stride = rest.terms.extract(variable(axis->name)).mapped();
  const std::int64_t extent = range_of(axis->extent, typical).high;
  const std::int64_t samples = std::min(extent, kMostSamples);
  double total = 0;
  for (std::int64_t i = 0; i < samples; ++i) {
    total += share_reaching(rest, least - stride * ((2 * i + 1) * extent / (2 * samples)), axes,
                            typical);
  }
  return total / real(samples);
}

double share_inside(const Expr& condition, const Unit& unit, const Ranges& typical) {
  constexpr std::int64_t kHalfTile = 3;  // A tile goes on while any of its rows is inside.
  if (condition.op() == Op::logical_and) {
    return share_inside(condition[0], unit, typical) * share_inside(condition[1], unit, typical);
  }
  if (condition.op() != Op::less && condition.op() != Op::less_equal) {
    return 1;
  }
  const Stage& sum = *unit.reduction;
  const Affine gap = affine_form(condition[1] - condition[0], typical);
  const std::int64_t row_step =
      unit.rows.empty() ? 0 : stride_in(gap, sum.axes[unit.rows.back().position].name).value_or(0);
  const std::int64_t least = (condition.op() == Op::less ? 1 : 0) - kHalfTile * std::abs(row_step);
  return gap.terms.size() > 2 ? 1 : share_reaching(gap, least, sum.all_axes(), typical);
}

/// Whether `value` is a read along `run`, or several that are joined along it.
bool runs_along(const Expr& value, const std::string& run) {
  if (value.op() == Op::select && value[0].op() == Op::less && value[0][0] == variable(run)) {
    return value[0][1].constant() && runs_along(value[1], run) && runs_along(value[2], run);
  }
  const auto is_fixed = [&](const Expr& index) { return !uses_variable(index, run); };
  const std::vector<Expr>& indices = value.operands();
  return value.op() == Op::read && !indices.empty() &&
         std::all_of(indices.begin(), indices.end() - 1, is_fixed) &&
         stride_in(affine_form(indices.back(), {}), run) == 1;
}

}  // namespace

std::optional<double> unpadded_share(const Task& task, const Unit& unit) {
  if (!unit.broadcasts || !unit.panel->constant || unit.feeders.size() != 1) {
    return std::nullopt;
  }
  const Stage& sum = *unit.reduction;
  const std::string& run = sum.reduction_axes[unit.depth.back().position].name;
  const std::vector<Expr> reads = reads_in(sum.body);
  const auto access = std::ranges::find(reads, unit.feeders[0].name, &Expr::name);
  const Expr fed = simplify(unit.feeders[0].at(access->operands()), ranges_of(task.sizes, sum));
  if (runs_along(fed, run)) {
    return 1;
  }
  if (fed.op() != Op::select || !runs_along(fed[1], run) || fed[0].reads_memory() ||
      fed[2] != literal(Type::float32, 0) || uses_variable(fed[0], run)) {
    return std::nullopt;
  }
  return share_inside(fed[0], unit, typical_ranges(task));
}

}  // namespace tunefarm
