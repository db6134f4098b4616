#include "compiler/space/row_sketch.h"

#include <algorithm>
#include <ranges>

#include "compiler/ir/rows.h"
#include "compiler/ir/sizes.h"
#include "compiler/space/tiling.h"
#include "support/basics.h"

namespace tunefarm {
namespace {

class RowSketch {
 public:
  using Settings = Tiling;

  RowSketch(Task task, std::size_t row_axes, const Target& target, std::optional<std::string> strip)
      : task_(std::move(task)),
        row_axes_(row_axes),
        target_(target),
        strip_(std::move(strip)),
        typical_(typical_ranges(task_)) {
    const auto first = task_.stages.back().axes.begin();
    rows_ = most_points({first, first + static_cast<std::ptrdiff_t>(row_axes)}, typical_);
  }

  std::vector<Choice<Tiling>> choices() const {
    std::vector choices{numbered("vectors", &Tiling::vectors, {1, 2, 4})};
    if (!strip_) {
      choices.push_back(
          sharing_work(numbered("row_blocks", &Tiling::row_blocks, block_counts(rows_))));
    }
    return choices;
  }

  Schedule steps(const Tiling& tiling) const {
    Schedule steps;
    const Stage& root = task_.stages.back();
    std::optional<std::string> row;
    if (strip_) {
      steps.emplace_back(ComputeAt{root.name, *strip_});
      row = loop_name(root.name, root.axes[row_axes_ - 1].name);
    } else if (row_axes_ > 0) {
      row = share_rows(tiling, steps);
    }
    for (const Stage& stage : task_.stages | std::views::reverse) {
      if (row && &stage != &root) {
        steps.emplace_back(ComputeAt{stage.name, *row});
      }
      vectorize_row(stage, tiling, steps);
    }
    return steps;
  }

  double cycles(const Tiling& tiling) const {
    constexpr double kLatency = 4;
    constexpr double kBlockOverhead = 100;
    const double vectors = real(tiling.vectors);
    double row = 0;
    for (const Stage& stage : task_.stages) {
      const double steps =
          real(most_points(stage.all_axes(), typical_)) / real(rows_ * lanes(stage));
      row += stage.reduces() ? std::max(steps, vectors) * kLatency / vectors + 2 * vectors
                             : steps * real(stage.body.nodes()) / 4;
    }
    const double block = row * real(rows_per_block(tiling)) + kBlockOverhead;
    const double work = block * real(ceil_div(rows_, rows_per_block(tiling)));
    const double threads = target_.threads;
    return strip_ ? work / threads
                  : std::max(block, work / threads + block * (1 - 1 / threads) / 2);
  }

 private:
  /// Returns the loop whose steps are single rows.
  std::string share_rows(const Tiling& tiling, Schedule& steps) const {
    const Stage& root = task_.stages.back();
    std::string rows = loop_name(root.name, root.axes[0].name);
    for (std::size_t axis = 1; axis < row_axes_; ++axis) {
      const std::string fused = fmt::format("rows_{}", axis);
      steps.emplace_back(Fuse{rows, loop_name(root.name, root.axes[axis].name), fused});
      rows = loop_name(root.name, fused);
    }
    steps.emplace_back(Split{rows, rows_per_block(tiling), Tail::mask});
    steps.emplace_back(Bind{outer_of(rows), LoopKind::parallel});
    return inner_of(rows);
  }

  std::int64_t rows_per_block(const Tiling& tiling) const {
    return std::min<std::int64_t>(ceil_div(rows_, tiling.row_blocks), 1 << 20);
  }

  std::int64_t lanes(const Stage& stage) const { return lanes_for(stage.body.type(), target_); }

  /// A step takes several vectors, which fill the waits in each other's sums and polynomials.
  void vectorize_row(const Stage& stage, const Tiling& tiling, Schedule& steps) const {
    const std::vector<Axis> axes = stage.all_axes();
    const auto is_long = [](const Axis& axis) { return axis.extent != 1; };
    const auto& root = task_.stages.back().axes;
    const auto row_rank = std::count_if(root.begin(), root.begin() + row_axes_, is_long);
    if (std::ranges::count_if(axes, is_long) <= row_rank) {
      return;
    }
    const auto last = std::ranges::find_if(axes | std::views::reverse, is_long).base() - 1;
    const std::string loop = loop_name(stage.name, last->name);
    // At an open length, a wide tail would do all its work however few lanes were left.
    const bool is_wide = stage.reduces() || last->extent.constant();
    steps.emplace_back(Split{loop, lanes(stage) * (is_wide ? tiling.vectors : 1), Tail::peel});
    if (last + 1 != axes.end()) {
      Reorder order;
      for (auto unit = last + 1; unit != axes.end(); ++unit) {
        order.loops.push_back(loop_name(stage.name, unit->name));
      }
      order.loops.push_back(inner_of(loop));
      steps.emplace_back(order);
    }
    steps.emplace_back(Bind{inner_of(loop), LoopKind::vectorized});
  }

  Task task_;
  std::size_t row_axes_;
  Target target_;
  std::optional<std::string> strip_;
  Ranges typical_;
  std::int64_t rows_ = 1;
};

}  // namespace

std::optional<std::size_t> row_axes_of(const Task& task) {
  std::vector<const Stage*> stages;
  for (const Stage& stage : task.stages) {
    stages.push_back(&stage);
  }
  const auto is_unread = [readers = readers_of(task)](const Stage& stage) {
    return !readers.contains(stage.name);
  };
  const bool has_one_result = task.outputs == std::vector{task.stages.back().name} &&
                              std::ranges::count_if(task.stages, is_unread) == 1;
  return has_one_result ? row_axes(stages) : std::nullopt;
}

std::optional<Sketches> row_sketch(const Task& task, const Target& target,
                                   const std::optional<std::string>& strip) {
  LoopPlan plan = plan_loops(task);
  const std::optional<std::size_t> axes = row_axes_of(plan.task);
  if (!axes) {
    return std::nullopt;
  }
  // A stage needs no storage if its one reader takes each of its values once.
  Sketches sketches;
  const Ranges sizes = ranges_of(task.sizes);
  for (const Stage& stage : task.stages | std::views::reverse) {
    const std::vector<std::string> readers = readers_of(plan.task)[stage.name];
    if (!stage.reduces() && readers.size() == 1 &&
        most_points(find_stage(plan.task, readers[0])->all_axes(), sizes) <=
            most_points(stage.axes, sizes)) {
      plan = apply_step(std::move(plan), sketches.prelude.emplace_back(Inline{stage.name}));
    }
  }
  sketches.parts.push_back(
      make_sketch(task.outputs[0], RowSketch(std::move(plan.task), *axes, target, strip)));
  return sketches;
}

}  // namespace tunefarm
