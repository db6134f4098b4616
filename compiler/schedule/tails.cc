#include "compiler/schedule/tails.h"

#include <algorithm>
#include <ranges>

#include "compiler/ir/affine.h"

namespace tunefarm {
namespace {

constexpr int kMaxPeeledCopies = 1024;
constexpr std::int64_t kMaxTailCases = 16;

/// Builds only the arms that can be taken.
Block branch(const Expr& condition, const LoopTree& tree, const std::function<Block()>& then,
             const std::function<Block()>& otherwise) {
  const Expr simple = simplify(condition, tree.ranges());
  if (const auto known = simple.constant()) {
    return *known != 0 ? then() : otherwise();
  }
  return block_of(If{simple, then(), otherwise()});
}

/// How many elements each unrolled step of the split's inner part covers, if there are few steps.
std::optional<std::int64_t> unrolled_step(const Split& split, const LoopTree& tree) {
  const Split* vectors = tree.split_of(inner_of(split.loop));
  const std::string name = vectors != nullptr ? outer_of(vectors->loop) : inner_of(split.loop);
  const std::int64_t step = vectors != nullptr ? vectors->factor : 1;
  const std::vector<Loop>& loops = tree.nest().loops;
  const auto loop = std::ranges::find(loops, name, &Loop::name);
  const bool fits = loop != loops.end() && loop->kind == LoopKind::unrolled && !loop->reduces &&
                    split.factor % step == 0 && split.factor / step <= kMaxTailCases;
  return fits ? std::optional(step) : std::nullopt;
}

struct Peeler {
  /// Branches for each peeled split, from the `next` on, whose outer part is known here.
  Block peel(std::size_t next, LoopTree tree) const {
    if (next == tree.nest().splits.size()) {
      return body(std::move(tree));
    }
    const Split& split = tree.nest().splits[next];
    if (!needs_peeling(split, tree)) {
      return peel(next + 1, std::move(tree));
    }
    const std::string outer = outer_of(split.loop);
    const Expr full_rounds = simplify(tree.extent(split.loop) / split.factor, tree.ranges());
    LoopTree full = tree;
    full.pin_extent(inner_of(split.loop), split.factor);
    LoopTree last = tree;
    last.pin_value(outer, full_rounds);
    return branch(
        less(tree.value(outer), full_rounds), tree, [&] { return peel(next + 1, std::move(full)); },
        [&] { return last_round(next, last, 1); });
  }

  bool needs_peeling(const Split& split, const LoopTree& tree) const {
    return (split.tail == Tail::peel || split.tail == Tail::shift) &&
           tree.last_loop(outer_of(split.loop)) == position && tree.in_order(split) &&
           (tree.has_tail(split) ||
            (unrolled_step(split, tree) && !tree.extent(inner_of(split.loop)).constant()));
  }

  /// The short round of a split, which has at least `steps` unrolled steps. A test for each step
  /// would sit in the innermost loop, so a symbolic length is told apart here instead.
  Block last_round(std::size_t next, const LoopTree& tree, std::int64_t steps) const {
    const Split& split = tree.nest().splits[next];
    const Expr whole = tree.extent(split.loop);
    const Expr length = simplify(whole % split.factor, tree.ranges());
    const std::optional<std::int64_t> step = unrolled_step(split, tree);
    if (!step || (length.constant() && length.integer() % *step == 0)) {
      return copy(next, tree, length);
    }
    const Expr full = steps * *step;
    const auto shifted = [&] {
      LoopTree moved = tree;
      moved.pin_start(split.loop, whole - full);
      return copy(next, std::move(moved), full);
    };
    const auto in_place = [&] {
      return copy(next, tree, length.constant() ? length : full - *step + (whole - 1) % *step + 1);
    };
    const Expr shifts = *step > 1 && may_shift(split) ? less_equal(full, whole) : less(0, 0);
    return branch(
        less_equal(length, full), tree, [&] { return branch(shifts, tree, shifted, in_place); },
        [&] { return last_round(next, tree, steps + 1); });
  }

  /// One more copy of the code, for a last round of `length`.
  Block copy(std::size_t next, LoopTree tree, const Expr& length) const {
    if (++copies > kMaxPeeledCopies) {
      throw ScheduleError("peeling makes over {} copies of the code; mask some tails instead",
                          kMaxPeeledCopies);
    }
    tree.pin_extent(inner_of(tree.nest().splits[next].loop), length);
    return peel(next + 1, std::move(tree));
  }

  /// A stage that is computed further out has not computed what a shifted round would read.
  bool may_shift(const Split& split) const {
    const auto is_computed_outside = [&](const auto& other) {
      const std::optional<std::string>& loop = other.second.computed_at;
      return loop && stage_of(*loop) == stage.name &&
             plan.nests.at(stage.name).position(*loop) < position;
    };
    // On a GPU, two threads would write one element.
    return split.tail == Tail::shift && !stage.reduces() &&
           std::ranges::none_of(plan.nests.at(stage.name).loops, is_on_gpu, &Loop::kind) &&
           std::ranges::none_of(plan.nests, is_computed_outside);
  }

  const LoopPlan& plan;
  const Stage& stage;
  std::size_t position;
  int& copies;
  const std::function<Block(LoopTree)>& body;
};

}  // namespace

Block guarded(const Expr& condition, Block body) {
  if (const auto known = condition.constant()) {
    return *known != 0 ? std::move(body) : Block{};
  }
  return block_of(If{condition, std::move(body), {}});
}

Block with_tails(const LoopPlan& plan, const Stage& stage, std::size_t position,
                 const LoopTree& tree, int& copies, const std::function<Block(LoopTree)>& body) {
  // A split that this loop completes out of order needs a guard. A later split is part of an
  // earlier one's arithmetic, so its guard goes outside.
  std::vector<Expr> inside;
  for (const Split& split : tree.nest().splits | std::views::reverse) {
    if (tree.last_loop(split.loop) == position && !tree.in_order(split) && tree.has_tail(split)) {
      inside.push_back(less(tree.value(split.loop), tree.extent(split.loop)));
    }
  }
  return guarded(simplify(all_of(inside), tree.ranges()),
                 Peeler{plan, stage, position, copies, body}.peel(0, tree));
}

}  // namespace tunefarm
