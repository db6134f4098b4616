#include <algorithm>
#include <set>

#include "compiler/schedule/lower.h"

namespace tunefarm {
namespace {

using Names = std::set<std::string>;

/// Finds when the steps of one loop add anything but zeros to their sums.
class TermFinder {
 public:
  TermFinder(const For& loop, const Names& weights) : weights_(weights), moving_{loop.variable} {
    visit(loop.body, [&](const Statement& statement) {
      if (const auto* fetch = std::get_if<Fetch>(&statement)) {
        for (const Expr& access : reads_in(fetch->access[0])) {
          cursors_.insert(access.name());
        }
      }
    });
    if (!only_adds_terms(loop.body)) {
      conditions_.clear();
    }
  }

  /// Unless one of these holds, the loop can be left out. None if it never can.
  const std::set<Expr>& conditions() const { return conditions_; }

 private:
  bool only_adds_terms(const Block& block) {
    return std::ranges::all_of(block, [&](const Statement& statement) {
      if (const auto* loop = std::get_if<For>(&statement)) {
        moving_.insert(loop->variable);
        return only_adds_terms(loop->body);
      }
      const auto* store = std::get_if<Store>(&statement);
      return store ? cursors_.contains(store->buffer) || adds_term(*store)
                   : std::holds_alternative<Fetch>(statement);
    });
  }

  /// sum = sum + select(condition, x, 0) * weight
  bool adds_term(const Store& store) {
    const Expr& sum = store.value;
    if (sum.op() != Op::add || sum[1].op() != Op::mul ||
        sum[0] != read(store.buffer, sum.type(), store.indices)) {
      return false;
    }
    const std::size_t side = sum[1][0].op() == Op::select ? 0 : 1;
    const Expr& padded = sum[1][side];
    const Expr& weight = sum[1][1 - side];
    if (padded.op() != Op::select || padded[2] != literal(sum.type(), 0) ||
        weight.op() != Op::read || !weights_.contains(weight.name()) || padded[0].reads_memory()) {
      return false;
    }
    conditions_.insert(padded[0]);
    return std::ranges::none_of(
        moving_, [&](const std::string& name) { return uses_variable(padded[0], name); });
  }

  const Names& weights_;
  Names moving_;
  Names cursors_;  ///< They only tell prefetches where to go on.
  std::set<Expr> conditions_;
};

void guard_loops(Block& block, Names& weights) {
  for (Statement& statement : block) {
    const auto* allocation = std::get_if<Allocate>(&statement);
    if (allocation && allocation->scope == Scope::prepared) {
      weights.insert(allocation->buffer.name);
    }
    std::optional<Expr> needed;
    if (is_loop(statement, LoopKind::serial)) {
      const TermFinder finder(std::get<For>(statement), weights);
      for (const Expr& condition : finder.conditions()) {
        needed = needed ? binary(Op::logical_or, *needed, condition) : condition;
      }
    }
    if (needed) {
      statement = If{*needed, block_of(std::move(statement)), {}};
      continue;
    }
    for (Block* inner : blocks_in(statement)) {
      guard_loops(*inner, weights);
    }
  }
}

}  // namespace

void skip_padding(Kernel& kernel) {
  Names weights;
  guard_loops(kernel.run, weights);
}

}  // namespace tunefarm
