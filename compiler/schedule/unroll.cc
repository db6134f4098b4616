#include "compiler/ir/affine.h"
#include "compiler/schedule/lower.h"

namespace tunefarm {
namespace {

constexpr std::int64_t kMaxSteps = 256;
constexpr std::int64_t kMaxStatements = 32768;
constexpr std::int64_t kMaxBuffers = 2048;  ///< LLVM walks the whole function for each.

class Unroller {
 public:
  explicit Unroller(Ranges ranges) : ranges_(std::move(ranges)) {}

  Block rewrite(Block block) {
    Block result;
    for (Statement& statement : block) {
      append(result, rewrite(std::move(statement)));
    }
    return result;
  }

 private:
  Block rewrite(Statement statement) {
    if (++statements_ > kMaxStatements) {
      throw ScheduleError("unrolling makes over {} statements", kMaxStatements);
    }
    if (std::holds_alternative<Allocate>(statement) && ++buffers_ > kMaxBuffers) {
      throw ScheduleError("unrolling makes over {} buffers", kMaxBuffers);
    }
    change_exprs(statement, [&](const Expr& expr) { return simplify(expr, ranges_); });
    if (auto* branch = std::get_if<If>(&statement); branch && branch->condition.constant()) {
      return rewrite(
          std::move(branch->condition.integer() != 0 ? branch->then : branch->otherwise));
    }
    if (auto* loop = std::get_if<For>(&statement)) {
      std::int64_t most = range_of(loop->extent, ranges_).high;
      if (most == 1 && loop->kind == LoopKind::vectorized) {  // One lane may still be a vector.
        most = loop->fewest_lanes;
      }
      if (loop->kind == LoopKind::unrolled || (most <= 1 && !is_on_gpu(loop->kind))) {
        return repeat(*loop, most);
      }
      ranges_[loop->variable] = {0, most - 1};
    }
    for (Block* inner : blocks_in(statement)) {
      *inner = rewrite(std::move(*inner));
    }
    return block_of(std::move(statement));
  }

  Block repeat(const For& loop, std::int64_t steps) {
    if (steps > kMaxSteps) {
      throw ScheduleError("{} has up to {} steps, and at most {} can be unrolled; split it first",
                          loop.variable, steps, kMaxSteps);
    }
    Block result;
    for (std::int64_t step = 0; step < steps; ++step) {
      ranges_[loop.variable] = {step, step};
      const Expr runs = step == 0 ? all_of({}) : less(step, loop.extent);
      append(result, rewrite(If{runs, loop.body, {}}));
    }
    return result;
  }

  Ranges ranges_;
  std::int64_t statements_ = 0;
  std::int64_t buffers_ = 0;
};

}  // namespace

void unroll(Kernel& kernel) {
  Unroller unroller(ranges_of(kernel.sizes));
  kernel.prepare = unroller.rewrite(std::move(kernel.prepare));
  kernel.run = unroller.rewrite(std::move(kernel.run));
}

}  // namespace tunefarm
