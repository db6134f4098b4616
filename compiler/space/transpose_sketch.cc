#include "compiler/space/transpose_sketch.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "compiler/ir/sizes.h"
#include "compiler/space/step_writer.h"
#include "compiler/space/tiling.h"
#include "support/basics.h"

namespace tunefarm {
namespace {

constexpr std::int64_t kLeastSide = 4;

struct Squares {
  std::int64_t side = kLeastSide;
  bool reads_in_order = true;  ///< Or else it writes in order.
};

struct TransposeSketch {
  using Settings = Squares;

  std::vector<Choice<Squares>> choices() const {
    std::vector<std::int64_t> sides;
    for (std::int64_t side = kLeastSide; side <= std::min({lanes, across.extent, columns.extent});
         side *= 2) {
      sides.push_back(side);
    }
    return {
        numbered("square", &Squares::side, sides),
        named<bool>("in_order", &Squares::reads_in_order, {{"reads", true}, {"writes", false}})};
  }

  Schedule steps(const Squares& squares) const {
    StepWriter writer;
    const CacheRead square{access.name(), root.name, root.name + "_square"};
    writer.take(square);

    // A last square moves back until it is full, which takes a split into whole vectors.
    Loops around = loops_of(root.name, root.axes);
    Loops within;
    for (const std::size_t axis : {across.position, columns.position}) {
      const Halves halves = writer.split(around[axis], squares.side, Tail::shift);
      const Halves vectors = writer.split(halves.inner[0], squares.side, Tail::mask);
      around[axis] = halves.outer[0];
      within = within + vectors.outer + vectors.inner;
    }
    if (squares.reads_in_order) {
      around = in_operands_order(around);
    }
    writer.reorder(around + within);
    writer.bind({within.begin(), within.end() - 1}, LoopKind::unrolled);
    writer.bind({within.back()}, LoopKind::vectorized);
    writer.bind(writer.fuse({around.begin(), around.end() - 1}, "block"), LoopKind::parallel);

    writer.take(ComputeAt{square.copy, around.back()});
    writer.bind({axis_of(square, *index_of(columns.position))}, LoopKind::unrolled);
    writer.bind({axis_of(square, *index_of(across.position))}, LoopKind::vectorized);
    return writer.written();
  }

  /// A vector takes a load, a store, and a shuffle for each halving of the square.
  double cycles(const Squares& squares) const {
    const std::int64_t side = squares.side;
    const double vectors = real(round_up(across.extent, side) * ceil_div(columns.extent, side));
    return planes * vectors * (2 + std::log2(side)) * (squares.reads_in_order ? 1 : 1.2);
  }

  /// Which of the operand's indices an axis of the root is, if any.
  std::optional<std::size_t> index_of(std::size_t axis) const {
    const std::vector<Expr>& indices = access.operands();
    const std::size_t index =
        std::ranges::find(indices, variable(root.axes[axis].name)) - indices.begin();
    return index < indices.size() ? std::optional(index) : std::nullopt;
  }

  /// `loops` has one for each axis of the root. Those that the operand lacks go outermost.
  Loops in_operands_order(const Loops& loops) const {
    std::vector<std::size_t> axes(loops.size());
    std::iota(axes.begin(), axes.end(), 0);
    std::ranges::stable_sort(axes, {}, [&](std::size_t axis) { return index_of(axis); });
    Loops ordered;
    for (const std::size_t axis : axes) {
      ordered.push_back(loops[axis]);
    }
    return ordered;
  }

  Stage root;
  Expr access;
  SizedAxis across;  ///< The operand lies along it.
  SizedAxis columns;
  std::int64_t lanes;
  double planes;  ///< For each thread, the steps of all the other axes.
};

/// Whether `access` just permutes axes of `stage`, and is all that the stage reads of its tensor.
bool only_permutes(const Stage& stage, const Expr& access) {
  const std::vector<Expr> point = variables_of(stage.axes);
  const auto is_plain = [&](const Expr& index) {
    return index.constant() ||
           (contains(point, index) && std::ranges::count(access.operands(), index) == 1);
  };
  return std::ranges::all_of(access.operands(), is_plain) &&
         std::ranges::all_of(reads_in(stage.body), [&](const Expr& other) {
           return other.name() != access.name() || other == access;
         });
}

}  // namespace

std::optional<Sketch> transpose_sketch(const Task& task, const Unit& unit, const Target& target) {
  if (unit.reduction || !unit.columns || unit.columns->extent < kLeastSide) {
    return std::nullopt;
  }
  const Ranges typical = typical_ranges(task);
  const std::vector<Expr> point = variables_of(unit.root.axes);
  std::vector<std::int64_t> extents;
  double elements = 1;
  for (const Axis& axis : unit.root.axes) {
    elements *= real(extents.emplace_back(range_of(axis.extent, typical).high));
  }
  const Expr& column = point[unit.columns->position];
  for (const Expr& access : reads_in(unit.root.body)) {
    if (bytes_of(access.type()) != 4 || !contains(access.operands(), column) ||
        !only_permutes(unit.root, access)) {
      continue;
    }
    const std::size_t last = std::ranges::find(point, access.operands().back()) - point.begin();
    if (last < unit.columns->position && extents[last] >= kLeastSide) {
      const double planes = elements / real(extents[last] * unit.columns->extent * target.threads);
      return make_sketch(unit.root.name, TransposeSketch{unit.root,
                                                         access,
                                                         {last, extents[last]},
                                                         *unit.columns,
                                                         lanes_for(access.type(), target),
                                                         planes});
    }
  }
  return std::nullopt;
}

}  // namespace tunefarm
