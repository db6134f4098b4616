#include <algorithm>

#include "compiler/ir/sizes.h"
#include "compiler/schedule/long_sum.h"
#include "compiler/schedule/loop_plan.h"
#include "compiler/schedule/product.h"
#include "compiler/space/gpu/occupancy.h"
#include "compiler/space/gpu/spread.h"
#include "compiler/space/intrinsic_sketch.h"
#include "support/basics.h"

namespace tunefarm {
namespace {

/// One call gives a warp 16 x 8 results: two rows, eight apart, of two columns for each thread.
constexpr std::int64_t kCallRows = 16;
constexpr std::int64_t kCallColumns = 8;

struct WarpTiling {
  std::int64_t row_calls = 1;  ///< Of each warp.
  std::int64_t column_calls = 1;
  std::int64_t row_warps = 1;  ///< Of each block.
  std::int64_t column_warps = 1;
  std::int64_t depth_calls = 1;  ///< For each tile in shared memory.
  std::int64_t buffers = 1;

  std::int64_t rows() const { return kCallRows * row_calls * row_warps; }
  std::int64_t columns() const { return kCallColumns * column_calls * column_warps; }
  std::int64_t threads() const { return Gpu::kWarp * row_warps * column_warps; }
};

class WarpSketch {
 public:
  using Settings = WarpTiling;

  WarpSketch(const MappedStage& mapped, const Intrinsic& intrinsic, const Gpu& gpu)
      : stage_(mapped.stage.name),
        result_(mapped.reader.value_or(stage_)),
        intrinsic_(intrinsic.name),
        names_(stage_),
        gpu_(gpu) {
    const std::vector<Expr> lanes{8, 4};
    const std::vector<Expr> own{2, 2};
    if (extents_of(intrinsic.lanes) != lanes || intrinsic.output.shape != own ||
        intrinsic.stage.reduction_axes.size() != 1) {
      throw ScheduleError("on a GPU the search maps only warps' matrix products of 16 x 8 results");
    }
    call_depth_ = intrinsic.stage.reduction_axes[0].extent.integer();
    const Task exact = plan_loops(mapped.task, {Product{stage_, 1, 1, 1, 1, true}}).task;
    const Stage& sums = *find_stage(exact, names_.sums);
    const auto typical = [&](const Axis& axis) {
      return most_points({axis}, typical_ranges(exact));
    };
    batches_ = typical(sums.axes[1]);
    rows_ = typical(sums.axes[2]);
    columns_ = typical(sums.axes[3]);
    depth_ = typical(sums.reduction_axes[0]);
    element_bytes_ = bytes_of(intrinsic.inputs.at(0).type);
    sum_registers_ = is_float(intrinsic.output.type) ? LongSum::registers_for(depth_) : 1;
    const Stage& left = *find_stage(exact, names_.left);
    is_left_plain_ = left.body.op() == Op::read && !constants_of(exact).contains(left.name) &&
                     !left.body.operands().empty() &&
                     left.body.operands().back() == variable("depth");
  }

  static std::vector<Choice<WarpTiling>> choices() {
    return {numbered("row_calls", &WarpTiling::row_calls, {1, 2, 4}),
            numbered("column_calls", &WarpTiling::column_calls, {1, 2, 4, 8}),
            numbered("row_warps", &WarpTiling::row_warps, {1, 2, 4}),
            numbered("column_warps", &WarpTiling::column_warps, {1, 2}),
            numbered("depth_calls", &WarpTiling::depth_calls, {2, 1, 4}),
            numbered("buffers", &WarpTiling::buffers, {2, 1, 3})};
  }

  double cycles(const WarpTiling& wanted) const {
    constexpr double kCyclesOfCall = 4;
    const WarpTiling tiling = fitted(wanted);
    const std::int64_t blocks =
        batches_ * ceil_div(rows_, tiling.rows()) * ceil_div(columns_, tiling.columns());
    const double rounds = real(ceil_div(depth_, depth_of(tiling)));
    const double calls = real(tiling.row_calls * tiling.column_calls);
    const double loads = real(4 * tiling.row_calls + 2 * tiling.column_calls);
    const double bytes =
        real((tiling.rows() + tiling.columns()) * depth_of(tiling) * element_bytes_);
    const double work = rounds * (real(tiling.depth_calls * tiling.threads() / Gpu::kWarp) *
                                      std::max(calls * kCyclesOfCall, loads) +
                                  bytes / 32);
    const std::int64_t registers = 32 + 4 * tiling.row_calls * tiling.column_calls * sum_registers_;
    const double spilling = registers > Gpu::kMaxThreadRegisters ? 4 : 1;
    return spilling * launch_cycles({blocks, tiling.threads(), registers, shared_bytes(tiling),
                                     work, work + rounds * kMemoryLatency / real(tiling.buffers),
                                     real((rows_ + columns_) * depth_ * batches_ * element_bytes_)},
                                    gpu_);
  }

  Schedule steps(const WarpTiling& wanted) const {
    const WarpTiling tiling = fitted(wanted);
    StepWriter writer;
    writer.take(Product{stage_, tiling.rows(), tiling.columns(), depth_of(tiling), 1, true});
    const auto loop = [&](const char* axis) { return loop_name(names_.sums, axis); };
    const Side rows =
        split_side(writer, loop("row"), tiling.rows(), tiling.row_calls, kCallRows, 8);
    const Side columns =
        split_side(writer, loop("column"), tiling.columns(), tiling.column_calls, kCallColumns, 2);
    const Halves rounds = writer.split(loop("depth"), depth_of(tiling), Tail::mask);
    const Halves depth = writer.split_last(rounds.inner, call_depth_, Tail::mask);
    const Loops blocks = Loops{loop("part"), loop("batch")} + rows.blocks + columns.blocks;
    const Loops threads = rows.warps + columns.warps + rows.call.inner + columns.call.outer;
    const Loops calls = depth.outer + rows.calls + columns.calls;
    writer.reorder(blocks + rounds.outer + threads + calls + rows.call.outer + columns.call.inner +
                   depth.inner);
    writer.bind(writer.fuse(blocks, "block"), LoopKind::blocks);
    writer.bind(threads, LoopKind::threads);
    writer.bind(calls, LoopKind::unrolled);
    writer.take(Tensorize{rows.call.outer[0], intrinsic_});
    stage_operand(writer, names_.left, "row", tiling, rounds.outer[0]);
    stage_operand(writer, names_.right, "column", tiling, rounds.outer[0]);
    if (tiling.buffers > 1) {
      writer.take(Pipeline{rounds.outer[0], tiling.buffers});
    }
    if (result_ != stage_) {
      writer.take(Inline{stage_});
    }
    writer.take(Finish{names_.sums, result_});
    return writer.written();
  }

 private:
  struct Side {
    Loops blocks;
    Loops warps;
    Loops calls;
    Halves call;
  };

  std::int64_t depth_of(const WarpTiling& tiling) const { return tiling.depth_calls * call_depth_; }

  std::int64_t shared_bytes(const WarpTiling& tiling) const {
    return tiling.buffers * (tiling.rows() + tiling.columns()) *
           (depth_of(tiling) * element_bytes_ + Gpu::kVectorBytes);
  }

  WarpTiling fitted(WarpTiling tiling) const {
    while (shared_bytes(tiling) > gpu_.shared_bytes) {
      --tiling.buffers;
    }
    return tiling;
  }

  static Side split_side(StepWriter& writer, const std::string& loop, std::int64_t block,
                         std::int64_t calls, std::int64_t call, std::int64_t run) {
    const Halves blocks = writer.split(loop, block, Tail::mask);
    const Halves warps = writer.split_last(blocks.inner, calls * call, Tail::mask);
    const Halves own = writer.split_last(warps.inner, call, Tail::mask);
    return {blocks.outer, warps.outer, own.outer, writer.split_last(own.inner, run, Tail::mask)};
  }

  /// The tile's rows are a vector longer, so that the eight of one load lie in different banks.
  void stage_operand(StepWriter& writer, const std::string& name, const char* across,
                     const WarpTiling& tiling, const std::string& round) const {
    const std::string copy = name + "_tile";
    writer.take(CacheRead{name, names_.sums, copy});
    if (name == names_.left && is_left_plain_ && depth_ % depth_of(tiling) == 0) {
      writer.take(Inline{name});
    } else {
      spread_elements(writer,
                      {loop_name(name, "batch"), loop_name(name, across), loop_name(name, "depth")},
                      {});
    }
    const std::int64_t lanes = Gpu::kVectorBytes / element_bytes_;
    writer.take(ComputeAt{copy, round});
    writer.take(PadRows{copy, lanes});
    const Halves vectors = writer.split(loop_name(copy, "a2"), lanes, Tail::mask);
    const Halves lines = writer.split(loop_name(copy, "a1"),
                                      tiling.threads() * lanes / depth_of(tiling), Tail::mask);
    writer.reorder(lines.inner + vectors.outer + lines.outer + vectors.inner);
    writer.bind(lines.inner + vectors.outer, LoopKind::threads);
    writer.bind(lines.outer, LoopKind::unrolled);
    writer.bind(vectors.inner, LoopKind::vectorized);
  }

  std::string stage_;
  std::string result_;
  std::string intrinsic_;
  ProductNames names_;
  Gpu gpu_;
  std::int64_t call_depth_ = 1;
  std::int64_t element_bytes_ = 1;
  std::int64_t sum_registers_ = 1;
  std::int64_t batches_ = 1;
  std::int64_t rows_ = 1;
  std::int64_t columns_ = 1;
  std::int64_t depth_ = 1;
  bool is_left_plain_ = false;  ///< It runs along the depth in memory already.
};

}  // namespace

Sketch warp_sketch(const MappedStage& mapped, const Intrinsic& intrinsic, const Gpu& gpu) {
  return make_sketch(mapped.stage.name, WarpSketch(mapped, intrinsic, gpu));
}

}  // namespace tunefarm
