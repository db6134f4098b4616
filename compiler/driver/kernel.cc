#include "compiler/driver/kernel.h"

#include <ranges>

#include "compiler/driver/winograd_guard.h"
#include "compiler/schedule/gpu/passes.h"
#include "compiler/schedule/lower.h"
#include "compiler/schedule/tails.h"
#include "compiler/space/space.h"

namespace tunefarm {
namespace {

/// The code of the direct schedule, with nothing to prepare.
Block direct_code(Task task, const Target& target) {
  task.required.clear();
  LoopPlan plan = plan_loops(task, direct_schedule(task, target));
  plan.prepares = false;
  return lower(plan, target).run;
}

void guard_each_launch(const Expr& condition, Block& code) {
  for (Statement& statement : code) {
    Block& inner = *blocks_in(statement).at(0);
    if (is_loop(statement, LoopKind::blocks)) {
      inner = guarded(condition, std::move(inner));
    } else {
      guard_each_launch(condition, inner);
    }
  }
}

/// A GPU decides in each launch, since the host does not see the condition.
Block only_if(const Expr& condition, Block code, const Target& target) {
  if (!target.gpu) {
    return guarded(condition, std::move(code));
  }
  guard_each_launch(condition, code);
  return code;
}

/// Runs `part` ahead of the rest of `kernel`, which may read its output.
void put_first(const Task& part, Kernel& kernel, const Target& target) {
  const Tensor output = part.stages.back().tensor();
  const bool is_constant = constants_of(part).contains(output.name);
  const Allocate buffer{output,
                        {},
                        is_constant ? Scope::prepared : Scope::workspace,
                        {},
                        most_bytes(output, ranges_of(part.sizes))};
  Block& function = is_constant ? kernel.prepare : kernel.run;
  Block code = direct_code(part, target);
  append(code, std::move(function));
  function = within(buffer, std::move(code));
  if (is_constant) {
    kernel.run = within(buffer, std::move(kernel.run));
  }
}

}  // namespace

Kernel build_kernel(const Task& task, const Schedule& schedule, const Target& target,
                    KernelUse use) {
  LoopPlan plan = plan_loops(task);
  std::vector<Task> guards;
  std::vector<Expr> are_fit;
  for (const Step& step : schedule) {
    const auto* winograd = std::get_if<Winograd>(&step);
    const Task before = winograd != nullptr ? plan.task : Task{};
    plan = apply_step(std::move(plan), step);
    if (winograd != nullptr) {
      std::ranges::move(winograd_guard(before, *winograd), std::back_inserter(guards));
      are_fit.push_back(
          equal(read(guards.back().outputs[0], Type::int32, {0}), literal(Type::int32, 0)));
    }
  }
  Kernel kernel = lower(plan, target);
  if (guards.empty()) {
    return kernel;
  }
  if (use == KernelUse::library) {
    kernel.run = only_if(all_of(are_fit), std::move(kernel.run), target);
    append(kernel.run, only_if(negation(all_of(are_fit)), direct_code(task, target), target));
  }
  for (const Task& part : guards | std::views::reverse) {
    put_first(part, kernel, target);
  }
  target.gpu ? place_buffers(kernel, *target.gpu) : place_buffers(kernel, Slack::scratch);
  return kernel;
}

}  // namespace tunefarm
