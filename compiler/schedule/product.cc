#include "compiler/schedule/product.h"

#include <algorithm>

#include "compiler/ir/affine.h"
#include "compiler/ir/contraction.h"
#include "compiler/schedule/flattened.h"
#include "compiler/schedule/primitives.h"

namespace tunefarm {
namespace {

using Form = Product::Form;

constexpr std::int64_t kMaxTile = 4096;

/// Where a column lies in a woven operand, and the other way round.
Expr woven_place(const Expr& column) {
  return column / 16 * 16 + column / 2 % 2 * 8 + column / 4 % 4 * 2 + column % 2;
}

Expr woven_column(const Expr& place) {
  return place / 16 * 16 + place / 2 % 4 * 4 + place / 8 % 2 * 2 + place % 2;
}

}  // namespace

GroupedAxes::GroupedAxes(const Task& task, const Stage& stage, const Expr& expr)
    : ranges(ranges_of(task.sizes, stage)) {
  std::ranges::copy_if(stage.axes, std::back_inserter(axes),
                       [&](const Axis& axis) { return ranges.at(axis.name).high > 0; });
  if (axes.empty()) {
    return;
  }
  const Expr last = variable(axes.back().name);
  const std::int64_t size = group_size(simplify(expr, ranges), axes.back()).value_or(0);
  if (size == 0) {
    return;
  }
  const std::int64_t extent = axes.back().extent.integer();
  const std::string group = last.name() + ".group";
  const std::string place = last.name() + ".place";
  axes.back() = {group, extent / size};
  axes.push_back({place, size});
  originals = {{last.name(), variable(group) * size + variable(place)}};
  parts = {{group, last / size}, {place, last % size}};
  ranges[group] = {0, extent / size - 1};
  ranges[place] = {0, size - 1};
}

Expr GroupedAxes::regrouped(const Expr& expr) const {
  return simplify(substitute(expr, originals), ranges);
}

std::optional<Matrices> matrices_of(const Task& task, const Stage& stage) {
  const GroupedAxes grouped(task, stage, stage.body);
  const std::vector<Axis>& axes = grouped.axes;
  const Expr body = grouped.regrouped(stage.body);
  if (!sums_products(stage) || axes.empty() ||
      uses_variable(body[0], axes.back().name) == uses_variable(body[1], axes.back().name)) {
    return std::nullopt;
  }
  const std::size_t right = uses_variable(body[1], axes.back().name) ? 1 : 0;
  Matrices matrices{grouped.parts, body[1 - right], body[right]};
  for (const Axis& axis : axes) {
    if (!uses_variable(matrices.right, axis.name)) {
      matrices.rows.push_back(axis);
    } else {
      (uses_variable(matrices.left, axis.name) ? matrices.batch : matrices.columns).push_back(axis);
    }
  }
  return matrices;
}

void edit(LoopPlan& plan, const Product& step) {
  const Stage stage = stage_named(plan, step.stage);
  const Nest& nest = plan.nests.at(stage.name);
  const std::optional<Matrices> matrices = matrices_of(plan.task, stage);
  if (!matrices) {
    throw ScheduleError("{} is no sum of products in which one factor alone has the last axis",
                        stage.name);
  }
  require_plain_nest(plan, stage.name);
  const auto [least, most] = std::minmax({step.rows, step.columns, step.depth, step.parts});
  if (least < 1 || most > kMaxTile) {
    throw ScheduleError("the tile's sizes and the parts must be from 1 to {}", kMaxTile);
  }
  if (step.form == Form::woven && step.columns % 16 != 0) {
    throw ScheduleError("the columns of a woven tile must be a multiple of 16");
  }
  const std::vector<Size>& sizes = plan.task.sizes;
  const Ranges ranges = ranges_of(sizes);
  const Flattened batch("batch", matrices->batch, 1, ranges);
  const Flattened row("row", matrices->rows, step.rows, ranges);
  const Flattened column("column", matrices->columns, step.columns, ranges);
  const Flattened depth("depth", depth_of(stage, nest), step.depth * step.parts, ranges);

  const ProductNames names(stage.name);
  const Type type = stage.body.type();
  const Axis part{"part", step.parts};
  const Axis share{"depth", simplify(depth.padded.extent / step.parts, ranges)};
  const Expr at = variable("part") * share.extent + variable("depth");
  const auto define = [&](const std::string& name, const Expr& factor,
                          const std::vector<Flattened>& layout) {
    const bool is_narrow = step.form != Form::wide && factor.op() == Op::cast;
    Stage operand = flattened_stage(name, is_narrow ? factor[0] : factor, layout, sizes);
    Bindings place{{"depth", at}};
    if (step.form == Form::woven && name == names.right) {
      operand.body = substitute(operand.body, {{"column", woven_column(variable("column"))}});
      place.emplace("column", woven_place(variable("column")));
    }
    const Expr access = read(name, operand.body.type(), variables_of(operand.axes));
    insert_before(plan, stage.name, std::move(operand));
    return cast(type, substitute(access, place));
  };
  const bool lies_across = step.form == Form::wide || step.form == Form::across;
  const Expr left = define(names.left, matrices->left, {batch, row, depth});
  const Expr right =
      define(names.right, matrices->right,
             lies_across ? std::vector{batch, depth, column} : std::vector{batch, column, depth});
  insert_before(
      plan, stage.name,
      {names.sums, {part, batch.padded, row.padded, column.padded}, left * right, {share}});
  Stage& rest = stage_named(plan, stage.name);
  rest.reduction_axes.assign(step.parts > 1 ? 1 : 0, part);
  rest.body = substitute(read(names.sums, type,
                              {step.parts > 1 ? variable("part") : 0, batch.position(),
                               row.position(), column.position()}),
                         matrices->parts);
  plan.nests.at(stage.name) = plain_nest(rest);
  validate(plan.task, kMaxStoredElements);
}

}  // namespace tunefarm
