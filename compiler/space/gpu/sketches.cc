#include "compiler/space/gpu/sketches.h"

namespace tunefarm {

Sketches gpu_sketches(const Task& task, const Gpu& gpu) {
  if (std::optional<Sketches> rows = team_sketch(task, gpu)) {
    return std::move(*rows);
  }
  Anatomy anatomy = dissect(task, {.gpu = gpu});
  Sketches sketches{std::move(anatomy.prelude), {}};
  LoopPlan plan = plan_loops(std::move(anatomy.task));
  for (const Unit& unit : anatomy.units) {
    for (const Stage& feeder : unit.feeders) {
      plan = apply_step(std::move(plan), sketches.prelude.emplace_back(Inline{feeder.name}));
    }
  }
  for (const Unit& unit : anatomy.units) {
    std::optional<Sketch> product = product_sketch(plan.task, unit, gpu);
    sketches.parts.push_back(product ? std::move(*product) : spread_sketch(plan.task, unit, gpu));
  }
  return sketches;
}

}  // namespace tunefarm
