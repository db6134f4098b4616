#include <algorithm>

#include "compiler/ir/affine.h"
#include "compiler/schedule/primitives.h"
#include "support/basics.h"
#include "support/text.h"

namespace tunefarm {
namespace {

using Part = LayoutAxis::Part;

void require_scratch(const LoopPlan& plan, const std::string& stage) {
  if (contains(plan.task.outputs, stage)) {
    throw ScheduleError("{} is an output, so it must be computed whole", stage);
  }
}

auto position_of(LoopPlan& plan, const std::string& stage) {
  return std::ranges::find(plan.task.stages, stage, &Stage::name);
}

/// The step's layout, checked to hold every axis either whole, or as blocks and positions in them.
std::vector<LayoutAxis> full_layout(const CacheRead& step, std::size_t rank) {
  std::vector<LayoutAxis> layout = step.layout;
  for (std::size_t axis = 0; axis < rank && step.layout.empty(); ++axis) {
    layout.push_back({axis});
  }
  std::vector<std::vector<LayoutAxis>> parts(rank);
  for (const LayoutAxis& part : layout) {
    if (part.axis >= rank || part.block < 1 || part.block > kMaxElements) {
      throw ScheduleError("{} has axes 0 to {}, and a block is a positive size", step.tensor,
                          static_cast<std::int64_t>(rank) - 1);
    }
    parts[part.axis].push_back(part);
  }
  for (std::size_t axis = 0; axis < rank; ++axis) {
    std::vector<LayoutAxis>& of_axis = parts[axis];
    std::ranges::sort(of_axis, {}, &LayoutAxis::part);
    const bool whole = of_axis.size() == 1 && of_axis[0].part == Part::whole;
    const bool blocked = of_axis.size() == 2 && of_axis[0].part == Part::block &&
                         of_axis[1].part == Part::within && of_axis[0].block == of_axis[1].block;
    if (!whole && !blocked) {
      throw ScheduleError("the layout must hold axis {0} once, or as both {0}/N and {0}%N", axis);
    }
  }
  return layout;
}

/// The whole axes along which `reader` takes just one slice of `tensor`, each with its number.
std::map<std::size_t, std::int64_t> slices_of(const Stage& reader, const std::string& tensor,
                                              const std::vector<LayoutAxis>& layout) {
  std::vector<Expr> reads = reads_in(reader.body);
  std::erase_if(reads, [&](const Expr& access) { return access.name() != tensor; });
  std::map<std::size_t, std::int64_t> slices;
  for (const LayoutAxis& part : layout) {
    const Expr& index = reads.front()[part.axis];
    const auto agrees = [&](const Expr& access) { return access[part.axis] == index; };
    if (part.part == Part::whole && index.constant() && std::ranges::all_of(reads, agrees)) {
      slices.emplace(part.axis, index.integer());
    }
  }
  return slices;
}

/// `source` has the shape of what is copied, which starts at `indices`.
Stage copy_stage(const std::string& name, const Tensor& source, std::vector<Expr> indices,
                 const std::vector<LayoutAxis>& layout, const std::vector<Size>& sizes) {
  Stage copy{name, {}, {}};
  for (const LayoutAxis& part : layout) {
    const Expr& whole = source.shape[part.axis];
    const Expr extent =
        part.part == Part::within ? part.block : (whole + part.block - 1) / part.block;
    copy.axes.push_back({fmt::format("a{}", copy.axes.size()), simplify(extent, ranges_of(sizes))});
    indices[part.axis] = indices[part.axis] + variable(copy.axes.back().name) *
                                                  (part.part == Part::block ? part.block : 1);
  }
  std::vector<Expr> inside;
  for (const LayoutAxis& part : layout) {
    if (part.part == Part::block) {
      inside.push_back(less(indices[part.axis], source.shape[part.axis]));
    }
  }
  const Expr element = read(source.name, source.type, indices);
  copy.body =
      simplify(select(all_of(inside), element, literal(source.type, 0)), ranges_of(sizes, copy));
  return copy;
}

/// `expr` with the copy, of `type`, read in the original's place. A cast of it starts from `type`.
Expr through_copy(const Expr& expr, const CacheRead& step, const std::vector<LayoutAxis>& layout,
                  const std::vector<Expr>& start, Type type) {
  const auto recur = [&](const Expr& inner) {
    return through_copy(inner, step, layout, start, type);
  };
  const Expr& access = expr.op() == Op::cast ? expr[0] : expr;
  if (access.op() != Op::read || access.name() != step.tensor) {
    return expr.reads_memory() ? map_operands(expr, recur) : expr;
  }
  std::vector<Expr> indices;
  for (const LayoutAxis& part : layout) {
    const Expr index = start[part.axis] == 0 ? recur(access[part.axis]) : 0;
    indices.push_back(
        part.part == Part::whole
            ? index
            : binary(part.part == Part::block ? Op::div : Op::mod, index, part.block));
  }
  return cast(expr.type(), read(step.copy, type, indices));
}

/// Whether every read of `tensor` is cast to `type` at once.
bool only_reads_as(const Expr& expr, const std::string& tensor, Type type) {
  const bool is_cast = expr.op() == Op::cast && expr.type() == type && expr[0].op() == Op::read;
  return !(expr.op() == Op::read && expr.name() == tensor) &&
         std::ranges::all_of((is_cast ? expr[0] : expr).operands(), [&](const Expr& operand) {
           return only_reads_as(operand, tensor, type);
         });
}

}  // namespace

Stage& stage_named(LoopPlan& plan, const std::string& name) {
  const auto found = position_of(plan, name);
  if (found == plan.task.stages.end()) {
    throw ScheduleError("there is no stage {}; the stages are: {}", name,
                        join(plan.task.stages, " ", [](const Stage& stage) { return stage.name; }));
  }
  return *found;
}

void insert_before(LoopPlan& plan, const std::string& successor, Stage stage) {
  if (find_tensor(plan.task, stage.name) || stage.name.find('.') != std::string::npos) {
    throw ScheduleError("the new stage needs a new name without dots, not '{}'", stage.name);
  }
  plan.nests.emplace(stage.name, plain_nest(stage));
  plan.task.stages.insert(position_of(plan, successor), std::move(stage));
  validate(plan.task, kMaxStoredElements);
}

void require_no_guests(const LoopPlan& plan, const std::string& stage) {
  for (const auto& [guest, nest] : plan.nests) {
    if (nest.computed_at && stage_of(*nest.computed_at) == stage) {
      throw ScheduleError("{} is computed at {}, which this would remove", guest,
                          *nest.computed_at);
    }
  }
}

void require_plain_nest(const LoopPlan& plan, const std::string& stage) {
  const Nest& nest = plan.nests.at(stage);
  if (!nest.splits.empty() || !nest.fuses.empty() || nest.computed_at || nest.finishes) {
    throw ScheduleError("{} gets new loops, so this must come before its other steps", stage);
  }
  require_no_guests(plan, stage);
}

void replace_reads_of(LoopPlan& plan, const std::string& tensor,
                      const std::function<Expr(const Expr&)>& replacement) {
  for (Stage& reader : plan.task.stages) {
    reader.body = replace_reads(reader.body, [&](const Expr& access) {
      return access.name() == tensor ? replacement(access) : access;
    });
  }
}

void edit(LoopPlan& plan, const Inline& step) {
  const Stage stage = stage_named(plan, step.stage);
  require_scratch(plan, stage.name);
  require_no_guests(plan, stage.name);
  if (stage.reduces()) {
    throw ScheduleError("{} is a reduction, which is no single expression", stage.name);
  }
  replace_reads_of(plan, stage.name,
                   [&](const Expr& access) { return stage.at(access.operands()); });
  for (Stage& reader : plan.task.stages) {  // A reshape and its inverse cancel here.
    reader.body = simplify(reader.body, ranges_of(plan.task.sizes, reader));
  }
  plan.task.stages.erase(position_of(plan, stage.name));
  plan.nests.erase(stage.name);
}

void edit(LoopPlan& plan, const ComputeAt& step) {
  require_scratch(plan, stage_named(plan, step.stage).name);
  const std::string host = stage_of(loop_named(plan, step.loop).name);
  if (position_of(plan, host) <= position_of(plan, step.stage)) {
    throw ScheduleError("{} does not come after {}, so it cannot depend on it", host, step.stage);
  }
  plan.nests.at(step.stage).computed_at = step.loop;
}

void edit(LoopPlan& plan, const CacheRead& step) {
  Stage& reader = stage_named(plan, step.reader);
  std::optional<Tensor> source = find_tensor(plan.task, step.tensor);
  if (!source || !contains(sources_of(reader), step.tensor)) {
    throw ScheduleError("{} does not read {}; it reads: {}", reader.name, step.tensor,
                        join(sources_of(reader), " "));
  }
  const std::vector<LayoutAxis> layout = full_layout(step, source->shape.size());
  const Type type = step.type.value_or(source->type);
  if (!holds(type, source->type) && !only_reads_as(reader.body, step.tensor, type)) {
    throw ScheduleError("{} cannot hold every {} of {}", name_of(type), name_of(source->type),
                        step.tensor);
  }
  std::vector<Expr> start(source->shape.size());
  for (const auto& [axis, slice] : slices_of(reader, step.tensor, layout)) {
    // Under a select, a read need not be within its tensor.
    if (slice >= 0 && slice < source->shape[axis].constant().value_or(0)) {
      start[axis] = slice;
      source->shape[axis] = 1;
    }
  }
  reader.body = through_copy(reader.body, step, layout, start, type);
  Stage copy = copy_stage(step.copy, *source, start, layout, plan.task.sizes);
  copy.body = cast(type, copy.body);
  insert_before(plan, step.reader, std::move(copy));
}

void edit(LoopPlan& plan, const Pack& step) {
  edit(plan, static_cast<const CacheRead&>(step));
  if (!constants_of(plan.task).contains(step.copy)) {
    throw ScheduleError("{} is not a constant; use cache_read to copy it in every run",
                        step.tensor);
  }
}

void edit(LoopPlan& plan, const CacheWrite& step) {
  Stage& stage = stage_named(plan, step.stage);
  require_no_guests(plan, stage.name);
  Stage scratch = stage;
  scratch.name = step.scratch;
  stage.body = read(scratch.name, stage.body.type(), variables_of(stage.axes));
  stage.reduction_axes.clear();
  Nest& nest = plan.nests.at(stage.name);
  std::erase_if(nest.loops, [](const Loop& loop) { return loop.reduces; });
  const auto reduces = [&](const std::string& loop) {
    return std::ranges::any_of(scratch.reduction_axes, [&](const Axis& axis) {
      return (loop + ".").starts_with(loop_name(stage.name, axis.name) + ".");
    });
  };
  if (std::ranges::any_of(nest.splits, reduces, &Split::loop) ||
      std::ranges::any_of(nest.fuses, reduces, &Fuse::outer)) {
    throw ScheduleError("the reduction loops of {} move to {}; split and fuse them there",
                        stage.name, scratch.name);
  }
  insert_before(plan, step.stage, std::move(scratch));
}

void edit(LoopPlan& plan, const PadRows& step) {
  constexpr std::int64_t kMostPadding = 1024;
  require_scratch(plan, stage_named(plan, step.stage).name);
  if (step.elements < 0 || step.elements > kMostPadding) {
    throw ScheduleError("the padding must be from 0 to {} elements", kMostPadding);
  }
  plan.nests.at(step.stage).row_padding = step.elements;
}

void edit(LoopPlan& plan, const Swizzle& step) {
  require_scratch(plan, stage_named(plan, step.stage).name);
  plan.nests.at(step.stage).is_swizzled = true;
}

void edit(LoopPlan& plan, const Bulk& step) {
  require_scratch(plan, stage_named(plan, step.stage).name);
  plan.nests.at(step.stage).is_bulk = true;
}

}  // namespace tunefarm
