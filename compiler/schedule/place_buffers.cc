#include <algorithm>

#include "compiler/ir/affine.h"
#include "compiler/schedule/lower.h"
#include "support/basics.h"

namespace tunefarm {
namespace {

constexpr std::int64_t kAlignment = 64;
constexpr std::int64_t kMaxStackBuffer = 4 << 10;
constexpr std::int64_t kMaxStack = 64 << 10;

/// The bytes that the enclosing buffers take of each memory.
struct InUse {
  Expr thread = 0;
  Expr workspace = 0;
  Expr prepared = 0;
  bool in_parallel = false;
};

class Placer {
 public:
  Placer(Kernel& kernel, Slack slack)
      : kernel_(kernel), slack_(slack == Slack::scratch ? kSlack : 0) {}

  void place(Block& block, const InUse& outside) {
    for (Statement& statement : block) {
      InUse inside = outside;
      if (const auto* loop = std::get_if<For>(&statement)) {
        inside.in_parallel |= loop->kind == LoopKind::parallel;
      } else if (auto* allocation = std::get_if<Allocate>(&statement)) {
        place(*allocation, inside);
      }
      for (Block* inner : blocks_in(statement)) {
        place(*inner, inside);
      }
    }
  }

 private:
  void place(Allocate& allocation, InUse& used) {
    const auto take = [&](Scope scope, Expr& top, const Expr& most) {
      const Ranges sizes = ranges_of(kernel_.sizes);
      allocation.scope = scope;
      allocation.offset = top;
      top = simplify(top + allocation.room(kernel_.sizes, kAlignment), sizes);
      return simplify(maximum(most, top + slack_), sizes);
    };
    if (allocation.scope == Scope::registers) {
      return;
    }
    if (allocation.scope == Scope::prepared) {
      kernel_.prepared_bytes =
          take(Scope::prepared, used.prepared, kernel_.prepared_bytes).integer();
    } else if (allocation.bytes <= std::min(kMaxStackBuffer, kMaxStack - stack_)) {
      allocation.scope = Scope::stack;
      allocation.bytes += slack_;
      stack_ += allocation.bytes;
    } else if (used.in_parallel) {
      kernel_.thread_bytes = take(Scope::thread, used.thread, kernel_.thread_bytes);
    } else {
      kernel_.workspace_bytes = take(Scope::workspace, used.workspace, kernel_.workspace_bytes);
    }
  }

  Kernel& kernel_;
  std::int64_t slack_;
  std::int64_t stack_ = 0;
};

}  // namespace

void place_buffers(Kernel& kernel, Slack slack) {
  Placer(kernel, slack).place(kernel.prepare, {});
  Placer(kernel, slack).place(kernel.run, {});
}

}  // namespace tunefarm
