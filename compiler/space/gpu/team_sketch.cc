#include <algorithm>
#include <ranges>

#include "compiler/ir/sizes.h"
#include "compiler/space/gpu/occupancy.h"
#include "compiler/space/gpu/sketches.h"
#include "compiler/space/gpu/spread.h"
#include "compiler/space/gpu/strides.h"
#include "compiler/space/row_sketch.h"
#include "support/basics.h"

namespace tunefarm {
namespace {

/// Past this many operations in a stage, computing a row's values again costs more than a launch.
constexpr std::int64_t kLargestBody = 2000;

/// Each takes a shared value for each row of the block.
constexpr std::size_t kMostStages = 16;

/// Every stage is a reduction to one value for each row, but for the last.
class TeamSketch {
 public:
  using Settings = Spread;

  TeamSketch(Task task, std::size_t row_axes, const Gpu& gpu) : task_(std::move(task)), gpu_(gpu) {
    const Ranges typical = typical_ranges(task_);
    for (const Stage& stage : task_.stages | std::views::reverse) {
      const auto cut = stage.reduces() ? stage.axes.end() : stage.axes.begin() + row_axes;
      const std::vector<Axis> rows(stage.axes.begin(), cut);
      const std::vector<Axis> across =
          stage.reduces() ? stage.reduction_axes : std::vector(cut, stage.axes.end());
      const bool has_vectors =
          !across.empty() && vectors_along(task_, stage, across.back()) == Vectors::dense;
      passes_.push_back({stage.name, loops_of(stage.name, rows), loops_of(stage.name, across),
                         most_points(across, typical), has_vectors ? vector_lanes(stage) : 1,
                         stage.body.nodes()});
      rows_ = most_points(rows, typical);
    }
  }

  std::vector<Choice<Spread>> choices() const {
    return {numbered("team", &Spread::team,
                     team_sizes(std::ranges::max(passes_, {}, &Pass::length).length)),
            numbered("lanes", &Spread::lanes, {4, 1}),
            numbered("threads", &Spread::threads, {128, 256, 64})};
  }

  Schedule steps(const Spread& spread) const {
    StepWriter writer;
    // All the rows become one axis first, so that a block's share is a box in every stage.
    std::vector<Loops> rows;
    for (const Pass& pass : passes_) {
      rows.push_back(writer.fuse(pass.rows, "rows"));
    }
    Loops block;
    for (std::size_t i = 0; i < passes_.size(); ++i) {
      const Pass& pass = passes_[i];
      if (i > 0) {
        writer.take(ComputeAt{pass.stage, block[0]});
      }
      block = block + spread_rows(writer, rows[i], pass.across, pass.length,
                                  {spread.threads, spread.team, std::min(spread.lanes, pass.lanes)},
                                  i == 0);
    }
    return writer.written();
  }

  double cycles(const Spread& spread) const {
    const std::int64_t threads = std::max(spread.threads, spread.team);
    Demands demands{.blocks = ceil_div(rows_ * spread.team, threads), .threads = threads};
    double instructions = 0;
    for (const Pass& pass : passes_) {
      const std::int64_t lanes = std::min(spread.lanes, pass.lanes);
      const double turns = real(ceil_div(pass.length, spread.team * lanes));
      const double unused_sectors = std::max(1.0, 8 / real(spread.team * lanes));
      instructions += turns * (real(pass.operations * lanes) / 2 + 8 * unused_sectors) +
                      (spread.team > Gpu::kWarp ? 60 : 30);
      demands.latency += kMemoryLatency * (1 + turns / 4) / 2;
      demands.memory_bytes = std::max(demands.memory_bytes, 8 * real(rows_ * pass.length));
    }
    demands.work = instructions * real(threads) / 128;
    demands.latency += 2 * instructions;
    return launch_cycles(demands, gpu_);
  }

 private:
  struct Pass {
    std::string stage;
    Loops rows;
    Loops across;
    std::int64_t length;
    std::int64_t lanes;
    std::int64_t operations;
  };

  Task task_;
  Gpu gpu_;
  std::vector<Pass> passes_;  ///< The last stage first.
  std::int64_t rows_ = 1;
};

}  // namespace

std::optional<Sketches> team_sketch(const Task& task, const Gpu& gpu) {
  LoopPlan plan = plan_loops(task);
  const std::size_t axes = row_axes_of(plan.task).value_or(0);
  if (axes == 0) {
    return std::nullopt;
  }
  Sketches sketches;
  const auto is_large = [](const Stage& stage) { return stage.body.nodes() > kLargestBody; };
  for (const Stage& stage : task.stages) {
    if (!stage.reduces() && &stage != &task.stages.back()) {
      const auto copies = [&](const Stage& reader) {
        return std::ranges::count(reads_in(reader.body), stage.name, &Expr::name) *
                   find_stage(plan.task, stage.name)->body.nodes() >
               kLargestBody;
      };
      if (std::ranges::any_of(plan.task.stages, copies)) {
        return std::nullopt;
      }
      plan = apply_step(std::move(plan), sketches.prelude.emplace_back(Inline{stage.name}));
    }
  }
  if (plan.task.stages.size() > kMostStages || std::ranges::any_of(plan.task.stages, is_large) ||
      !row_axes_of(plan.task)) {
    return std::nullopt;
  }
  sketches.parts.push_back(
      make_sketch(task.outputs[0], TeamSketch(std::move(plan.task), axes, gpu)));
  return sketches;
}

}  // namespace tunefarm
