#include "compiler/space/anatomy.h"

#include <algorithm>
#include <ranges>

#include "compiler/ir/affine.h"
#include "compiler/ir/contraction.h"
#include "compiler/ir/sizes.h"
#include "compiler/space/decoder.h"
#include "compiler/space/padding.h"
#include "support/basics.h"

namespace tunefarm {
namespace {

/// Below these, a copy of the weights for each band costs less than a free choice of tiles gains.
constexpr std::int64_t kLeastSharedBytes = 256 << 10;
constexpr std::int64_t kFewestSharedColumns = 64;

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

/// Of what `access` can reach: a constant index picks one slice.
std::int64_t bytes_in_reach(const Task& task, const Expr& access) {
  Tensor tensor = *find_tensor(task, access.name());
  for (std::size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    tensor.shape[axis] = access[axis].constant() ? 1 : tensor.shape[axis];
  }
  return most_bytes(tensor, typical_ranges(task));
}

/// `factor` as a panel, if it is a read that can be packed in blocks of the index `column`. That
/// follows the axis of `sum` at `position`.
std::optional<Panel> as_panel(const Task& task, const Stage& sum, std::size_t position,
                              const Factor& factor, const Expr& column) {
  const Expr& access = *factor.access;
  const std::vector<Expr>& indices = access.operands();
  const std::size_t index = std::ranges::find(indices, column) - indices.begin();
  if (index == indices.size() || indices.size() + 2 > kMaxRank ||
      std::ranges::any_of(indices, &Expr::reads_memory)) {
    return std::nullopt;
  }
  return Panel{access, index, factor.is_constant,
               stride_of(task, access, sum.axes[position], ranges_of(task.sizes, sum)) == 1,
               bytes_in_reach(task, access)};
}

struct Columns {
  SizedAxis axis;
  std::optional<Panel> panel = {};
  std::optional<std::int64_t> group = {};
};

/// Sees `sum` as a product along `last`. If its weights are a single filter and its data lies along
/// the sum, a CPU has that filter as the one column instead.
Columns columns_of(const Task& task, const Stage& sum, const SizedAxis& last,
                   const Target& target) {
  const auto product = contraction_of(sum, last.position, task.sizes, constants_of(task));
  if (!product || !product->left.access || !product->right.access ||
      product->left.access->name() == product->right.access->name()) {
    return {last};
  }
  const auto& [left, right, group, rows] = *product;
  const auto single =
      std::ranges::find(sum.axes | std::views::reverse, Expr(1), &Axis::extent).base();
  if (!target.gpu && left.is_constant && single != sum.axes.begin() &&
      !uses_any(left.value, sum.axes) &&
      contains(variables_of(sum.reduction_axes), right.access->operands().back())) {
    const SizedAxis filter{static_cast<std::size_t>(single - sum.axes.begin() - 1)};
    const std::optional<Panel> panel = as_panel(task, sum, filter.position, left, 0);
    return {panel ? filter : last, panel};
  }
  if (group && !right.is_constant) {
    return {last};
  }
  const std::optional<Panel> panel =
      as_panel(task, sum, last.position, right, variable(sum.axes[last.position].name));
  return {last, panel, panel && group > 1 ? group : std::nullopt};
}

void find_matrix(const Task& task, const Target& target, Unit& unit) {
  const Ranges sizes = ranges_of(task.sizes);
  const Ranges usual = usual_ranges(task.sizes);
  const Ranges typical = typical_ranges(task);
  for (std::size_t position = unit.root.axes.size(); position-- > 0;) {
    const Expr& extent = unit.root.axes[position].extent;
    const std::int64_t most = std::max(range_of(extent, usual).high,
                                       std::min<std::int64_t>(range_of(extent, sizes).high, 2));
    const SizedAxis axis{position, range_of(extent, typical).high, most};
    if (axis.most > 1 && !unit.columns) {
      const Columns found =
          unit.reduction ? columns_of(task, *unit.reduction, axis, target) : Columns{axis};
      unit.columns = found.axis;
      unit.panel = found.panel;
      unit.group = found.group;
    }
    if (axis.most == 1 || unit.columns->position == position) {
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

/// Orders the depth by how `access` moves, and finds what a tile's rows can share of it.
void study_strides(const Task& task, const Expr& access, const Target& target, Unit& unit) {
  const Stage& worker = unit.reduction ? *unit.reduction : unit.root;
  const Ranges ranges = ranges_of(task.sizes, worker);
  const auto stride = [&](const Axis& axis) {
    return stride_of(task, access, axis, ranges).value_or(0);
  };
  const auto step = [&](const SizedAxis& axis) {
    return stride(worker.reduction_axes[axis.position]);
  };
  std::ranges::stable_sort(unit.depth, std::greater(), step);
  unit.has_strided_columns = unit.columns && stride(worker.axes[unit.columns->position]) > 1;
  if (unit.rows.empty() || unit.depth.empty()) {
    return;
  }
  const std::int64_t row = stride(worker.axes[unit.rows.back().position]);
  const auto slide_of = [&](const SizedAxis& window) -> std::int64_t {
    const std::int64_t tap = step(window);
    if (row <= 0 || tap <= 0 || tap == 2 * row) {  // With a small dilation, every other row shares.
      return row > 0 && tap > 0 ? 1 : 0;
    }
    return row % tap == 0 && row / tap < window.extent ? row / tap : 0;
  };
  // A tile of one vector's width uses each value once, unless its window is innermost.
  const std::int64_t lanes = target.instructions.vector_bytes / 4;
  if (!target.gpu && unit.group && *unit.group <= lanes && unit.depth.size() > 1 &&
      unit.depth.back().extent <= lanes &&
      worker.reduction_axes[unit.depth.back().position].extent.constant() &&
      slide_of(unit.depth.end()[-2]) > 0) {
    std::swap(unit.depth.end()[-2], unit.depth.back());
    unit.slides_within_members = true;
  }
  unit.row_stride = row * bytes_of(access.type());
  unit.slide = slide_of(unit.depth.back());
}

void study_operands(const Task& task, const Target& target, Unit& unit) {
  const Stage& worker = unit.reduction ? *unit.reduction : unit.root;
  const Ranges typical = typical_ranges(task);
  std::vector<Expr> streamed = reads_in(worker.body);
  std::erase_if(streamed, [&](const Expr& access) {
    return unit.panel && access.name() == unit.panel->access.name();
  });
  unit.broadcasts = unit.panel.has_value();
  for (const Expr& access : streamed) {
    unit.streamed_bytes += bytes_in_reach(task, access);
    unit.broadcasts =
        unit.broadcasts && (unit.group || unit.columns->most == 1 ||
                            !uses_variable(access, worker.axes[unit.columns->position].name));
  }
  for (const Axis& axis : worker.reduction_axes) {
    unit.depth.push_back({unit.depth.size(), range_of(axis.extent, typical).high});
  }
  if (!streamed.empty()) {
    study_strides(task, streamed[0], target, unit);
  }
  if (unit.broadcasts && !unit.group && !streamed[0].operands().empty()) {
    const Axis& run = worker.reduction_axes[unit.depth.back().position];
    const std::vector<Expr>& indices = unit.panel->access.operands();
    unit.has_dense_depth = run.extent.constant() &&
                           streamed[0].operands().back() == variable(run.name) &&
                           (unit.panel->constant ? contains(indices, variable(run.name))
                                                 : indices.back() == variable(run.name));
    unit.dots = unit.panel->constant
                    ? dots_for(task, worker, run, streamed[0], unit.panel->access, target)
                    : std::nullopt;
  }
  for (const Stage& feeder : unit.feeders) {
    unit.has_scattered_feed |=
        !feeder.axes.empty() && std::ranges::any_of(reads_in(feeder.body), [&](const Expr& access) {
          return !stride_of(task, access, feeder.axes.back(), ranges_of(task.sizes, feeder));
        });
  }
  unit.slide = unit.dots ? 0 : unit.slide;
  unit.unpadded = unit.dots ? std::nullopt : unpadded_share(task, unit);
}

}  // namespace

Anatomy dissect(const Task& original, const Target& target) {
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
                 !stage.reduces() && !constants.contains(stage.name) &&
                 std::ranges::none_of(sources_of(stage), is_reduction)) {
        unit.feeders.push_back(stage);
        taken.insert(stage.name);
      }
    }
    find_matrix(task, target, unit);
    study_operands(task, target, unit);
    if (unit.panel) {
      unit.panel->is_shared = unit.panel->constant && !task.sizes.empty() && !unit.group &&
                              unit.panel->bytes >= kLeastSharedBytes &&
                              unit.columns->extent >= kFewestSharedColumns;
    }
    if (auto decoder = unit.panel && !target.gpu ? decoder_of(task, unit) : std::nullopt) {
      unit.panel->decoder = std::move(decoder);
      unit.panel->bytes = bytes_in_reach(task, unit.panel->decoder->reads[0]);
      taken.insert(unit.dots ? "" : unit.panel->access.name());
    }
    anatomy.units.push_back(std::move(unit));
  }
  return anatomy;
}

}  // namespace tunefarm
