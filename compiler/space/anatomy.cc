#include "compiler/space/anatomy.h"

#include <algorithm>
#include <ranges>

#include "compiler/ir/affine.h"
#include "compiler/ir/sizes.h"
#include "support/basics.h"

namespace tunefarm {
namespace {

/// The one stage that reads `stage`, unless others do too, or the task's caller does.
const Stage* sole_reader(const Task& task, const Stage& stage) {
  const std::vector<std::string> readers = readers_of(task)[stage.name];
  return readers.size() == 1 && !contains(task.outputs, stage.name) ? find_stage(task, readers[0])
                                                                    : nullptr;
}

bool should_inline(const Task& task, const Stage& stage) {
  const Stage* reader = sole_reader(task, stage);
  return !stage.reduces() && reader != nullptr && !reader->reduces();
}

/// Whether the stage that reads `reduction` can finish each of its tiles.
bool has_root(const Task& task, const Stage& reduction) {
  const Stage* reader = sole_reader(task, reduction);
  if (reader == nullptr || !reads_pointwise(*reader, reduction)) {
    return false;
  }
  const std::vector<std::string> sources = sources_of(*reader);
  return reduction.name == *std::ranges::find_if(sources, [&](const std::string& name) {
           const Stage* source = find_stage(task, name);
           return source != nullptr && source->reduces() && sole_reader(task, *source) != nullptr &&
                  reads_pointwise(*reader, *source);
         });
}

LoopPlan apply_prelude(const Task& task, Schedule& prelude) {
  LoopPlan plan = plan_loops(task);
  const auto take = [&](const Step& step) {
    plan = apply_step(std::move(plan), prelude.emplace_back(step));
  };
  for (const Stage& stage : task.stages | std::views::reverse) {
    if (should_inline(plan.task, stage)) {
      take(Inline{stage.name});
    }
  }
  for (const Stage& stage : task.stages) {
    if (stage.reduces() && !has_root(plan.task, stage)) {
      take(CacheWrite{stage.name, stage.name + "_tile"});
    }
  }
  return plan;
}

/// How many elements `access` moves for each step of `axis`, if that is a constant.
std::optional<std::int64_t> stride_of(const Task& task, const Expr& access, const Axis& axis,
                                      const Ranges& ranges) {
  std::vector<Expr> shape = find_tensor(task, access.name())->shape;
  for (Expr& extent : shape) {
    extent = range_of(extent, ranges).high;
  }
  return stride_in(affine_form(row_major(access.operands(), shape), ranges), axis.name);
}

bool is_rounded(const Expr& factor) {
  return factor.op() == Op::cast && factor[0].op() == Op::cast &&
         factor[0].type() == Type::bfloat16;
}

std::optional<Panel> find_panel(const Task& task, const Stage& reduction, std::size_t columns) {
  const Ranges ranges = ranges_of(task.sizes, reduction);
  const Expr body = map_operands(simplify(reduction.body, ranges), [](const Expr& factor) {
    return is_rounded(factor) && factor[0][0].type() == factor.type() ? factor[0][0] : factor;
  });
  if (body.op() != Op::mul || body[0].op() != Op::read || body[1].op() != Op::read ||
      body[0].name() == body[1].name()) {
    return std::nullopt;
  }
  const Axis& axis = reduction.axes[columns];
  const std::set<std::string> constants = constants_of(task);
  for (const std::size_t side : {1, 0}) {
    const Expr& access = body[side];
    const auto column = std::ranges::find(access.operands(), variable(axis.name));
    const bool constant = constants.contains(access.name());
    const bool can_be_blocked = access.operands().size() + 2 <= kMaxRank;
    if (column != access.operands().end() && can_be_blocked &&
        std::ranges::none_of(access.operands(), &Expr::reads_memory) &&
        (constant || !uses_variable(body[1 - side], axis.name))) {
      return Panel{access, static_cast<std::size_t>(column - access.operands().begin()), constant,
                   stride_of(task, access, axis, ranges) == 1,
                   most_bytes(*find_tensor(task, access.name()), typical_ranges(task))};
    }
  }
  return std::nullopt;
}

void find_matrix(const Task& task, Unit& unit) {
  const Ranges sizes = ranges_of(task.sizes);
  const Ranges typical = typical_ranges(task);
  for (std::size_t position = unit.root.axes.size(); position-- > 0;) {
    const Expr& extent = unit.root.axes[position].extent;
    const SizedAxis axis{position, range_of(extent, typical).high, range_of(extent, sizes).high};
    if (axis.most == 1) {
      continue;
    }
    if (!unit.columns) {
      unit.columns = axis;
      unit.panel = unit.reduction ? find_panel(task, *unit.reduction, position) : std::nullopt;
      continue;
    }
    const bool moves_panel =
        unit.panel && uses_variable(unit.panel->access, unit.reduction->axes[position].name);
    const bool fits =
        unit.rows.empty() || (unit.rows.size() == 1 && unit.rows[0].position == position + 1);
    if (fits && !moves_panel) {
      unit.rows.insert(unit.rows.begin(), axis);
    } else {
      unit.batches *= axis.extent;
    }
  }
}

void study_operands(const Task& task, Unit& unit) {
  const Stage& worker = unit.reduction ? *unit.reduction : unit.root;
  const Ranges ranges = ranges_of(task.sizes, worker);
  const Ranges typical = typical_ranges(task);
  std::vector<Expr> streamed = reads_in(worker.body);
  std::erase_if(streamed, [&](const Expr& access) {
    return unit.panel && access.name() == unit.panel->access.name();
  });
  unit.broadcasts = unit.panel.has_value();
  for (const Expr& access : streamed) {
    unit.streamed_bytes += most_bytes(*find_tensor(task, access.name()), typical);
    unit.broadcasts =
        unit.broadcasts && !uses_variable(access, worker.axes[unit.columns->position].name);
  }
  for (const Axis& axis : worker.reduction_axes) {
    unit.depth.push_back({unit.depth.size(), range_of(axis.extent, typical).high});
  }
  if (!streamed.empty()) {
    std::ranges::stable_sort(unit.depth, std::greater(), [&](const SizedAxis& axis) {
      return stride_of(task, streamed[0], worker.reduction_axes[axis.position], ranges).value_or(0);
    });
  }
  if (!streamed.empty() && !unit.rows.empty() && !unit.depth.empty()) {
    const SizedAxis& window = unit.depth.back();
    const auto row = stride_of(task, streamed[0], worker.axes[unit.rows.back().position], ranges);
    const auto tap = stride_of(task, streamed[0], worker.reduction_axes[window.position], ranges);
    const bool overlaps = row > 0 && tap > 0 && *row % *tap == 0 && *row / *tap < window.extent;
    unit.row_stride = row.value_or(0) * bytes_of(streamed[0].type());
    unit.slide = overlaps ? *row / *tap : 0;
  }
  if (unit.broadcasts && unit.panel->constant && streamed.size() == 1 &&
      !streamed[0].operands().empty() && std::ranges::all_of(worker.body.operands(), is_rounded)) {
    const Axis& run = worker.reduction_axes[unit.depth.back().position];
    if (run.extent.constant().value_or(1) % 2 == 0 &&
        streamed[0].operands().back() == variable(run.name) &&
        contains(unit.panel->access.operands(), variable(run.name))) {
      unit.paired = find_tensor(task, streamed[0].name());
    }
  }
}

}  // namespace

Anatomy dissect(const Task& original) {
  Anatomy anatomy;
  const Task& task = anatomy.task = apply_prelude(original, anatomy.prelude).task;
  const std::set<std::string> constants = constants_of(task);
  std::set<std::string> taken;
  for (const Stage& root : task.stages | std::views::reverse) {
    if (taken.contains(root.name)) {
      continue;
    }
    Unit unit{root};
    for (const Stage& stage : task.stages | std::views::reverse) {
      const Stage* reader = sole_reader(task, stage);
      const auto is_reduction = [&](const std::string& name) {
        const Stage* source = find_stage(task, name);
        return source != nullptr && source->reduces();
      };
      if (reader == &root && stage.reduces()) {
        unit.reduction = stage;
        taken.insert(stage.name);
      } else if (reader != nullptr && unit.reduction && reader->name == unit.reduction->name &&
                 moves_data(stage) && !constants.contains(stage.name) &&
                 std::ranges::none_of(sources_of(stage), is_reduction)) {
        unit.feeders.push_back(stage);
        taken.insert(stage.name);
      }
    }
    find_matrix(task, unit);
    study_operands(task, unit);
    anatomy.units.push_back(std::move(unit));
  }
  return anatomy;
}

}  // namespace tunefarm
