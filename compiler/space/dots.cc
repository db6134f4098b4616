#include "compiler/space/dots.h"

#include <algorithm>

#include "compiler/ir/contraction.h"
#include "compiler/ir/match.h"
#include "support/basics.h"

namespace tunefarm {
namespace {

/// c[j] = sum(k) a[k] * b[j, k], for a whole vector of j.
bool is_dot_product(const Intrinsic& intrinsic, const Target& target) {
  return !target.gpu && intrinsic.runs_on(target) && intrinsic.inputs[0].shape.size() == 1 &&
         most_bytes(intrinsic.output, {}) == target.instructions.vector_bytes;
}

}  // namespace

std::optional<Dots> dots_for(const Task& task, const Stage& sum, const Axis& run,
                             const Expr& operand, const Expr& panel, const Target& target) {
  if (!run.extent.constant() || !lies_along(operand, run) ||
      !contains(panel.operands(), variable(run.name))) {
    return std::nullopt;
  }
  const auto takes_panel = [&](const Match& way) {
    return contains(sources_of({"", {}, way.inputs[1]}), panel.name());
  };
  for (const auto& intrinsic : built_in_intrinsics()) {
    const std::int64_t terms = intrinsic->inputs[0].shape.back().integer();
    if (is_dot_product(*intrinsic, target) && run.extent.integer() % terms == 0 &&
        intrinsic_named(task, intrinsic->name) == intrinsic &&
        std::ranges::any_of(match_bodies(*intrinsic, sum), takes_panel)) {
      return Dots{intrinsic->name,
                  terms,
                  *find_tensor(task, operand.name()),
                  intrinsic->inputs[0].type,
                  intrinsic->inputs[1].type,
                  intrinsic->forms.contains(Intrinsic::Form::update)};
    }
  }
  return std::nullopt;
}

}  // namespace tunefarm
