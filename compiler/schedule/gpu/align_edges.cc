#include "compiler/ir/affine.h"
#include "compiler/schedule/gpu/passes.h"

namespace tunefarm {
namespace {

Expr aligned(const Expr& expr, const For& loop) {
  const auto whole = [&](const Expr& condition) {
    return for_whole_vector(condition, loop.variable, loop.extent.integer());
  };
  if (const auto same = whole(expr)) {
    return *same;
  }
  if (expr.op() == Op::less_equal) {
    if (const auto opposite = whole(less(expr[1], expr[0]))) {
      return less_equal(0, (*opposite)[0]);
    }
  }
  return map_operands(expr, [&](const Expr& operand) { return aligned(operand, loop); });
}

void align_block(Block& block, const For* vectors) {
  for (Statement& statement : block) {
    const For* inside = vectors;
    if (vectors != nullptr) {
      change_exprs(statement, [&](const Expr& expr) { return aligned(expr, *vectors); });
    } else if (is_loop(statement, LoopKind::vectorized) &&
               std::get<For>(statement).extent.constant()) {
      inside = &std::get<For>(statement);
    }
    for (Block* inner : blocks_in(statement)) {
      align_block(*inner, inside);
    }
  }
}

}  // namespace

void align_edges(Kernel& kernel) {
  align_block(kernel.prepare, nullptr);
  align_block(kernel.run, nullptr);
}

}  // namespace tunefarm
