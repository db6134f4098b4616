#include <algorithm>
#include <ranges>

#include "compiler/schedule/build_nest.h"
#include "compiler/schedule/finish.h"
#include "compiler/schedule/gpu/passes.h"
#include "compiler/schedule/lower.h"
#include "compiler/schedule/storage.h"
#include "compiler/schedule/tile.h"
#include "support/basics.h"

namespace tunefarm {
namespace {

/// The stages that can run once, ahead of every run: constants that need no output buffer.
std::set<std::string> prepared_stages(const Task& task) {
  std::set<std::string> prepared = constants_of(task);
  for (const Stage& stage : task.stages) {
    const auto is_prepared = [&](const std::string& name) { return prepared.contains(name); };
    if (contains(task.outputs, stage.name) ||
        !std::ranges::all_of(sources_of(stage), is_prepared)) {
      prepared.erase(stage.name);
    }
  }
  return prepared;
}

}  // namespace

Kernel build_loops(const LoopPlan& plan, const Target& target) {
  check_target(plan, target);
  const Task& task = plan.task;
  Kernel kernel{task.sizes, {task.inputs.begin(), task.inputs.end()}, {}, {}};
  for (const std::string& output : task.outputs) {
    kernel.buffers.push_back(find_stage(task, output)->tensor());
  }
  const Regions regions = whole_regions(task);
  const Ranges ranges = ranges_of(task.sizes);
  const std::set<std::string> prepared =
      plan.prepares ? prepared_stages(task) : std::set<std::string>();
  int copies = 0;
  for (const Stage& stage : task.stages | std::views::reverse) {
    if (plan.nests.at(stage.name).computed_at || plan.nests.at(stage.name).finishes) {
      continue;
    }
    const bool is_prepared = prepared.contains(stage.name);
    Block& function = is_prepared ? kernel.prepare : kernel.run;
    Block code = build_nest(plan, finisher_of(plan, stage), target, regions, copies);
    append(code, std::move(function));
    function = std::move(code);
    const auto wrap = [&](Block& block, Scope scope) {
      block = with_storage(plan, stage, regions.at(stage.name), ranges, std::move(block), scope);
    };
    if (is_prepared) {
      wrap(kernel.prepare, Scope::prepared);
      wrap(kernel.run, Scope::prepared);
    } else if (!contains(task.outputs, stage.name)) {
      wrap(kernel.run, Scope::workspace);
    }
  }
  check_calls(plan, kernel);
  return kernel;
}

}  // namespace tunefarm
