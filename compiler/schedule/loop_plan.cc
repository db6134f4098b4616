#include "compiler/schedule/loop_plan.h"

#include <algorithm>
#include <span>

#include "compiler/ir/affine.h"
#include "compiler/ir/bounds.h"
#include "compiler/schedule/finish.h"
#include "compiler/schedule/primitives.h"
#include "support/basics.h"

namespace tunefarm {
namespace {

void check_vector_loop(const Nest& nest) {
  for (const Loop& loop : nest.loops) {
    if (loop.kind == LoopKind::vectorized && &loop != &nest.loops.back()) {
      throw ScheduleError("{} is vectorized, so it must be the innermost loop, but {} is inside it",
                          loop.name, nest.loops.back().name);
    }
  }
}

void check_placement(const LoopPlan& plan, const std::string& stage, const std::string& loop) {
  const Nest& host = plan.nests.at(stage_of(loop));
  if (host.loops[host.position(loop)].kind == LoopKind::vectorized) {
    throw ScheduleError("{} cannot be computed in the vectorized loop {}", stage, loop);
  }
  for (const Stage& reader : plan.task.stages) {
    if (contains(sources_of(reader), stage) && reader.name != stage_of(loop) &&
        !runs_inside(plan, reader.name, loop)) {
      throw ScheduleError("{} is computed in {}, but {} reads it outside that loop", stage, loop,
                          reader.name);
    }
  }
}

void check_tile(const Nest& nest) {
  const auto tile = std::span(nest.loops).subspan(nest.tensorized_from());
  const auto is_team = [](const Loop& loop) { return loop.reduces && is_on_gpu(loop.kind); };
  if (!tile.empty() && std::ranges::any_of(nest.loops, is_team)) {
    throw ScheduleError("{} is tensorized, so threads cannot share its reduction", tile[0].name);
  }
}

void check_parallel_loops(const LoopPlan& plan) {
  std::vector<std::string> parallel;
  for (const auto& [stage, nest] : plan.nests) {
    for (const Loop& loop : nest.loops) {
      if (loop.kind == LoopKind::parallel) {
        parallel.push_back(loop.name);
      }
    }
  }
  for (const std::string& a : parallel) {
    for (const std::string& b : parallel) {
      if (a != b && (stage_of(a) == stage_of(b) || runs_inside(plan, stage_of(b), a))) {
        throw ScheduleError("the parallel loops {} and {} are nested; keep one", a, b);
      }
    }
  }
}

/// The rules that span steps, checked after each so that the step that breaks one is blamed.
void check(const LoopPlan& plan) {
  for (const auto& [stage, nest] : plan.nests) {
    check_vector_loop(nest);
    check_tile(nest);
    if (nest.computed_at) {
      check_placement(plan, stage, *nest.computed_at);
    }
    if (nest.finishes) {
      check_finish(plan, stage);
    }
  }
  check_parallel_loops(plan);
}

}  // namespace

std::size_t Nest::position(const std::string& loop) const {
  const auto found = std::ranges::find(loops, loop, &Loop::name);
  ensure(found != loops.end(), "a loop is in its nest");
  return found - loops.begin();
}

std::size_t Nest::tensorized_from() const {
  return std::ranges::find_if(loops, [](const Loop& loop) { return loop.tile.has_value(); }) -
         loops.begin();
}

LoopPlan plan_loops(Task task, const Schedule& schedule) {
  LoopPlan plan{std::move(task), {}};
  for (Stage& stage : plan.task.stages) {
    stage.body = simplify(stage.body, ranges_of(plan.task.sizes, stage));
    stage = with_eager_selects(plan.task, stage);
    plan.nests.emplace(stage.name, plain_nest(stage));
  }
  for (const Step& step : schedule) {
    plan = apply_step(std::move(plan), step);
  }
  return plan;
}

void edit_checked(LoopPlan& plan, const Step& step) {
  std::visit([&](const auto& primitive) { edit(plan, primitive); }, step);
  check(plan);
}

LoopPlan apply_step(LoopPlan plan, const Step& step) {
  try {
    edit_checked(plan, step);
  } catch (const InputError& error) {
    throw ScheduleError("'{}': {}", to_text(step), error.what());
  }
  return plan;
}

Nest plain_nest(const Stage& stage) {
  Nest nest;
  for (const Axis& axis : stage.all_axes()) {
    nest.loops.push_back(
        {loop_name(stage.name, axis.name), nest.loops.size() >= stage.axes.size()});
  }
  return nest;
}

std::string loop_name(const std::string& stage, const std::string& axis) {
  return stage + "." + axis;
}

std::string stage_of(const std::string& loop) {
  return loop.substr(0, loop.find('.'));
}
std::string outer_of(const std::string& loop) {
  return loop + ".outer";
}
std::string inner_of(const std::string& loop) {
  return loop + ".inner";
}

bool runs_inside(const LoopPlan& plan, const std::string& stage, const std::string& loop) {
  const std::optional<std::string>& place = plan.nests.at(stage).computed_at;
  if (!place) {
    return false;
  }
  const std::string host = stage_of(*place);
  if (host != stage_of(loop)) {
    return runs_inside(plan, host, loop);
  }
  const Nest& nest = plan.nests.at(host);
  return nest.position(*place) >= nest.position(loop);
}

}  // namespace tunefarm
