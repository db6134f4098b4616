#include "compiler/space/anatomy.h"

#include <algorithm>
#include <ranges>

#include "compiler/ir/affine.h"
#include "compiler/ir/codes.h"
#include "compiler/ir/contraction.h"
#include "compiler/ir/sizes.h"
#include "compiler/ir/window.h"
#include "compiler/space/padding.h"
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

/// Of what `access` can reach: a constant index picks one slice.
std::int64_t bytes_in_reach(const Task& task, const Expr& access) {
  Tensor tensor = *find_tensor(task, access.name());
  for (std::size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    tensor.shape[axis] = access[axis].constant() ? 1 : tensor.shape[axis];
  }
  return most_bytes(tensor, typical_ranges(task));
}

/// Makes `factor` the panel, if it is a read that can be packed in blocks of that index.
void take_panel(const Task& task, const Factor& factor, const Expr& column, Unit& unit) {
  const Expr& access = *factor.access;
  const std::vector<Expr>& indices = access.operands();
  const std::size_t index = std::ranges::find(indices, column) - indices.begin();
  if (index < indices.size() && indices.size() + 2 <= kMaxRank &&
      std::ranges::none_of(indices, &Expr::reads_memory)) {
    const Stage& sum = *unit.reduction;
    const Axis& axis = sum.axes[unit.columns->position];
    unit.panel = {access, index, factor.is_constant,
                  stride_of(task, access, axis, ranges_of(task.sizes, sum)) == 1,
                  bytes_in_reach(task, access)};
  }
}

/// Sees a product along `columns`. If its weights are a single filter and its data lies along the
/// sum, a CPU has that filter as the one column instead, and those as rows.
void find_panel(const Task& task, const SizedAxis& columns, const Target& target, Unit& unit) {
  unit.columns = columns;
  const auto product = unit.reduction ? contraction_of(*unit.reduction, columns.position,
                                                       task.sizes, constants_of(task))
                                      : std::nullopt;
  if (!product || !product->left.access || !product->right.access ||
      product->left.access->name() == product->right.access->name()) {
    return;
  }
  const Stage& sum = *unit.reduction;
  const auto& [left, right, group, rows] = *product;
  const auto single =
      std::ranges::find(sum.axes | std::views::reverse, Expr(1), &Axis::extent).base();
  const auto moves_left = [&](const Axis& axis) { return uses_variable(left.value, axis.name); };
  if (!target.gpu && left.is_constant && single != sum.axes.begin() &&
      std::ranges::none_of(sum.axes, moves_left) &&
      contains(variables_of(sum.reduction_axes), right.access->operands().back())) {
    unit.columns = {static_cast<std::size_t>(single - sum.axes.begin() - 1)};
    take_panel(task, left, 0, unit);
  } else if (right.is_constant || !group) {
    take_panel(task, right, variable(sum.axes[columns.position].name), unit);
    unit.group = unit.panel && group > 1 ? group : std::nullopt;
  }
  unit.columns = unit.panel ? unit.columns : columns;
}

void find_matrix(const Task& task, const Target& target, Unit& unit) {
  const Ranges sizes = ranges_of(task.sizes);
  const Ranges typical = typical_ranges(task);
  for (std::size_t position = unit.root.axes.size(); position-- > 0;) {
    const Expr& extent = unit.root.axes[position].extent;
    const SizedAxis axis{position, range_of(extent, typical).high, range_of(extent, sizes).high};
    if (axis.most > 1 && !unit.columns) {
      find_panel(task, axis, target, unit);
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
  if (unit.broadcasts && unit.panel->constant && !unit.group && !streamed[0].operands().empty()) {
    const Axis& run = worker.reduction_axes[unit.depth.back().position];
    unit.has_dense_depth = run.extent.constant() &&
                           streamed[0].operands().back() == variable(run.name) &&
                           contains(unit.panel->access.operands(), variable(run.name));
    unit.dots = dots_for(task, worker, run, streamed[0], unit.panel->access, target);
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

/// Of a panel that is a stage of the task, if that stage's codes can be packed in its place.
std::optional<Decoder> decoder_of(const Task& task, const Unit& unit) {
  constexpr double kMostOperations = 5;
  const Stage* stage = find_stage(task, unit.panel->access.name());
  if (stage == nullptr || !unit.panel->constant || sole_reader(task, *stage) == nullptr ||
      !codes_of(*stage) || unit.dots || suits_winograd(task, *unit.reduction)) {
    return std::nullopt;
  }
  const Stage& sum = *unit.reduction;
  const auto in_sum = [&](const Expr& expr) {
    return simplify(Stage{"", stage->axes, expr}.at(unit.panel->access.operands()),
                    ranges_of(task.sizes, sum));
  };
  Decoder decoder{{in_sum(*codes_of(*stage))}, 1, 0};
  visit(in_sum(stage->body), [&](const Expr& node) {
    if (node.op() != Op::read) {
      decoder.operations = std::min(decoder.operations + node.reads_memory(), kMostOperations);
    } else if (std::ranges::count(decoder.reads, node.name(), &Expr::name) == 0) {
      decoder.reads.push_back(node);
    }
  });
  const Expr& codes = decoder.reads[0];
  decoder.codes_in_byte =
      group_size(codes, sum.reduction_axes[unit.depth.back().position]).value_or(1);
  const bool has_columns =
      contains(codes.operands(), variable(sum.axes[unit.columns->position].name));
  const auto can_be_packed = [](const Expr& access) {
    return access.operands().size() < kMaxRank &&
           std::ranges::none_of(access.operands(), &Expr::reads_memory);
  };
  return has_columns && decoder.codes_in_byte <= 8 &&
                 std::ranges::all_of(decoder.reads, can_be_packed)
             ? std::optional(decoder)
             : std::nullopt;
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
    if (auto decoder = unit.panel && !target.gpu ? decoder_of(task, unit) : std::nullopt) {
      unit.panel->decoder = std::move(decoder);
      unit.panel->bytes = bytes_in_reach(task, unit.panel->decoder->reads[0]);
      taken.insert(unit.panel->access.name());
    }
    anatomy.units.push_back(std::move(unit));
  }
  return anatomy;
}

}  // namespace tunefarm
