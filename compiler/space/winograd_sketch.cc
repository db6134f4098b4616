#include "compiler/space/winograd_sketch.h"

#include <algorithm>
#include <cmath>

#include "compiler/ir/sizes.h"
#include "compiler/ir/window.h"
#include "compiler/schedule/winograd.h"
#include "compiler/space/step_writer.h"
#include "compiler/space/tiling.h"
#include "support/basics.h"

namespace tunefarm {
namespace {

/// Threads share blocks of tiles by filters:
///
///   [transform all the tiles]
///   parallel block:
///     [transform the block's tiles]
///     for each register tile's worth of filters:
///       for each point of a tile:  a matrix product of the block's tiles
///       for each tile:  root = f(transform of the sums)
///
/// Of a Tiling, the rows are tiles, the columns are filters, and the feeder is the first transform.
class WinogradSketch {
 public:
  using Settings = Tiling;

  WinogradSketch(const Task& task, Unit unit, const SlidingWindow& sliding, std::int64_t size,
                 const Target& target)
      : unit_(std::move(unit)),
        names_(unit_.reduction->name),
        size_(size),
        target_(target),
        lanes_(lanes_for(Type::float32, target)) {
    const Ranges typical = typical_ranges(task);
    const auto root_loop = [&](const Axis& axis) {
      const std::vector<Axis>& axes = unit_.reduction->axes;
      const auto position = std::ranges::find(axes, axis.name, &Axis::name) - axes.begin();
      return loop_name(unit_.root.name, unit_.root.axes[position].name);
    };
    tiles_ = most_points(sliding.batch, typical);
    channels_ = most_points(sliding.channels, typical);
    for (const Axis& axis : sliding.pixels) {
      tiles_ *= ceil_div(most_points({axis}, typical), size);
      pixel_loops_.push_back(root_loop(axis));
    }
    std::ranges::transform(sliding.batch, std::back_inserter(batch_loops_), root_loop);
    filter_loop_ = root_loop(sliding.filters.at(0));
  }

  std::vector<Choice<Tiling>> choices() const {
    Unit product = unit_;
    product.rows = {{0, tiles_}};
    product.has_dense_depth = false;
    return {register_tiles(product, target_),
            sharing_work(
                numbered("row_blocks", &Tiling::row_blocks, block_counts(ceil_div(tiles_, 4)))),
            sharing_work(numbered("column_blocks", &Tiling::column_blocks,
                                  block_counts(ceil_div(filters(), 2 * lanes_)))),
            named<Placement>("transform", &Tiling::feeders,
                             {{"block", Placement::block}, {"whole", Placement::whole}}),
            numbered("unroll", &Tiling::unroll, {1, 2, 4}),
            named<bool>("prefetch", &Tiling::prefetch, {{"yes", true}, {"no", false}})};
  }

  Schedule steps(const Tiling& tiling) const {
    StepWriter writer;
    const std::string& stage = unit_.reduction->name;
    for (const Stage& feeder : unit_.feeders) {
      writer.take(Inline{feeder.name});
    }
    writer.take(Winograd{stage, size_});
    writer.take(Inline{stage});
    pack_filters(writer, tiling);

    const Halves down = writer.split(pixel_loops_[0], size_, Tail::mask);
    const Halves across = writer.split(pixel_loops_[1], size_, Tail::mask);
    const Loops grid = batch_loops_ + down.outer + across.outer;
    writer.reorder(grid + down.inner + across.inner + Loops{filter_loop_});
    const Halves tiles =
        writer.split(writer.fuse(grid, "tiles")[0], block_tiles(tiling), Tail::peel);
    const Halves columns = writer.split(filter_loop_, width(tiling), Tail::peel);
    const Halves panels = writer.split(columns.outer[0], block_panels(tiling), Tail::mask);
    const Halves vectors = writer.split(columns.inner[0], lanes_, Tail::mask);
    writer.reorder(tiles.outer + panels.outer + panels.inner + tiles.inner + vectors.outer +
                   down.inner + across.inner + vectors.inner);
    const Loops block = writer.fuse(tiles.outer + panels.outer, "block");
    writer.bind(block, LoopKind::parallel);
    writer.bind(across.inner, LoopKind::unrolled);
    writer.bind(vectors.inner, LoopKind::vectorized);

    place_transform(writer, names_.gathered, "filter", vectors.outer[0]);
    writer.take(ComputeAt{names_.sums, panels.inner[0]});
    multiply(writer, tiling);
    transform_tiles(writer, tiling, block[0]);
    return writer.written();
  }

  double cycles(const Tiling& tiling) const {
    // Cycles a byte. Unless it is prefetched, traffic adds to the arithmetic.
    constexpr double kUnhiddenL3 = 1.0 / 20;
    constexpr double kUnhiddenMemory = 1.0 / 6;
    const std::int64_t block = block_tiles(tiling);
    const double row_blocks = real(ceil_div(tiles_, block));
    const double column_blocks = real(ceil_div(filters(), block_panels(tiling) * width(tiling)));
    const double points = real((size_ + 2) * (size_ + 2));
    const double products =
        points * (real(tiles_ / block) * sweep(block, tiling) + sweep(tiles_ % block, tiling));

    const double weights = 4 * points * real(channels_ * filters());
    const double own = 4 * points * real(block * (channels_ + width(tiling)));
    const double room = 0.9 * real(target_.instructions.l2_bytes);
    const double fetching =
        weights * (kUnhiddenMemory + (own + weights > room ? (row_blocks - 1) * kUnhiddenL3 : 0));
    const bool is_whole = tiling.feeders == Placement::whole;
    const double spills =
        own > room || is_whole ? own * row_blocks * kUnhiddenL3 * (own > room ? 2 : 0.5) : 0;
    const double transforms = 3 * points * real(tiles_) / real(lanes_) *
                              (real(channels_) * (is_whole ? 1 : column_blocks) + real(filters()));
    const double work =
        transforms + spills +
        (tiling.prefetch ? std::max(products, fetching) + fetching / 4 : products + fetching);
    const double blocks = row_blocks * column_blocks;
    const double threads = target_.threads;
    const double biggest = work * real(std::min(block, tiles_)) / real(tiles_) / column_blocks;
    return std::max(work / threads, biggest * std::ceil(blocks / threads)) + 200 * blocks;
  }

 private:
  std::int64_t filters() const { return unit_.columns->extent; }
  std::int64_t width(const Tiling& tiling) const { return tiling.vectors * lanes_; }

  std::int64_t block_tiles(const Tiling& tiling) const {
    return ceil_div(ceil_div(tiles_, tiling.rows), tiling.row_blocks) * tiling.rows;
  }

  std::int64_t block_panels(const Tiling& tiling) const {
    return ceil_div(ceil_div(filters(), width(tiling)), tiling.column_blocks);
  }

  /// The cycles of one point's product for that many tiles.
  double sweep(std::int64_t tiles, const Tiling& tiling) const {
    const auto tile = [&](std::int64_t rows, std::int64_t vectors) {
      const double sums = real(rows * vectors);
      const double step =
          std::max(sums / 2, 5.0) + (real(rows + vectors) + 5 / real(tiling.unroll)) / 20;
      return sums > 0 ? real(channels_) * step + 12 + sums : 0;
    };
    const auto column = [&](std::int64_t vectors) {
      return real(tiles / tiling.rows) * tile(tiling.rows, vectors) +
             tile(tiles % tiling.rows, vectors);
    };
    return real(filters() / width(tiling)) * column(tiling.vectors) +
           column(ceil_div(filters() % width(tiling), lanes_));
  }

  std::string panel() const { return names_.filters + "_panel"; }

  void pack_filters(StepWriter& writer, const Tiling& tiling) const {
    using Part = LayoutAxis::Part;
    writer.take(
        Pack{{names_.filters,
              names_.sums,
              panel(),
              {{3, Part::block, width(tiling)}, {0}, {1}, {2}, {3, Part::within, width(tiling)}}}});
    writer.take(Inline{names_.filters});
    const auto loop = [&](const char* axis) { return loop_name(panel(), axis); };
    const Halves vectors = writer.split(loop("a4"), lanes_, Tail::mask);
    writer.reorder(Loops{loop("a3")} + vectors.outer + Loops{loop("a1"), loop("a2")} +
                   vectors.inner);
    writer.bind({loop("a0")}, LoopKind::parallel);
    writer.bind({loop("a2")}, LoopKind::unrolled);
    writer.bind(vectors.inner, LoopKind::vectorized);
    if (!unit_.panel->contiguous) {
      gather_window(writer, vectors.outer[0]);
    }
  }

  /// Each tap of a vector of filters is read lane by lane. In one small loop, that is little code.
  void gather_window(StepWriter& writer, const std::string& place) const {
    const Panel& weights = *unit_.panel;
    CacheRead window{weights.access.name(), panel(), names_.filters + "_window"};
    for (std::size_t axis = 0; axis < weights.access.operands().size(); ++axis) {
      if (axis != weights.column_index) {
        window.layout.push_back({axis});
      }
    }
    window.layout.push_back({weights.column_index});
    writer.take(window);
    writer.take(ComputeAt{window.copy, place});
    const std::string filters = axis_of(window, window.layout.size() - 1);
    writer.bind(writer.split(filters, lanes_, Tail::mask).inner, LoopKind::vectorized);
  }

  /// For a stage that transforms the columns of one tile, in one vector of channels or filters.
  static void place_transform(StepWriter& writer, const std::string& stage, const char* lanes,
                              const std::string& place) {
    writer.take(ComputeAt{stage, place});
    writer.reorder({loop_name(stage, "tile"), loop_name(stage, "b"), loop_name(stage, "a")});
    writer.bind({loop_name(stage, "a")}, LoopKind::unrolled);
    writer.bind({loop_name(stage, lanes)}, LoopKind::vectorized);
  }

  void multiply(StepWriter& writer, const Tiling& tiling) const {
    const auto loop = [&](const char* axis) { return loop_name(names_.sums, axis); };
    const Halves rows = writer.split(loop("tile"), tiling.rows, Tail::peel);
    const Halves vectors = writer.split(loop("filter"), lanes_, Tail::mask);
    const Halves depth = writer.split(loop("channel"), tiling.unroll, Tail::peel);
    writer.reorder(rows.outer + depth.outer + depth.inner + rows.inner + vectors.outer +
                   vectors.inner);
    writer.bind(depth.inner + rows.inner + vectors.outer, LoopKind::unrolled);
    writer.bind(vectors.inner, LoopKind::vectorized);
    if (tiling.prefetch) {
      writer.take(Prefetch{panel(), loop("b")});
    }
  }

  void transform_tiles(StepWriter& writer, const Tiling& tiling, const std::string& block) const {
    const auto loop = [&](const char* axis) { return loop_name(names_.tiles, axis); };
    const Halves vectors = writer.split(loop("channel"), lanes_, Tail::peel);
    writer.reorder(Loops{loop("tile")} + vectors.outer + Loops{loop("a"), loop("b")} +
                   vectors.inner);
    writer.bind({loop("b")}, LoopKind::unrolled);
    writer.bind(vectors.inner, LoopKind::vectorized);
    writer.take(tiling.feeders == Placement::block ? Step(ComputeAt{names_.tiles, block})
                                                   : Step(Bind{loop("tile"), LoopKind::parallel}));
    place_transform(writer, names_.spread, "channel", vectors.outer[0]);
    place_transform(writer, names_.patches, "channel", loop_name(names_.spread, "b"));
  }

  Unit unit_;
  WinogradNames names_;
  std::int64_t size_;
  Target target_;
  std::int64_t lanes_;
  std::int64_t tiles_ = 1;
  std::int64_t channels_ = 1;
  Loops batch_loops_;  ///< These three are the root's.
  Loops pixel_loops_;
  std::string filter_loop_;
};

}  // namespace

std::optional<Sketch> winograd_sketch(const Task& task, const Unit& unit, std::int64_t size,
                                      const Target& target) {
  if (!unit.broadcasts || !unit.panel->constant) {
    return std::nullopt;
  }
  const std::optional<SlidingWindow> sliding = sliding_window_of(task, *unit.reduction);
  if (!sliding || sliding->filters.size() != 1 ||
      sliding->filters[0].name != unit.reduction->axes.back().name ||
      !suits_winograd(task, *unit.reduction)) {
    return std::nullopt;
  }
  Sketch sketch = make_sketch(unit.root.name, WinogradSketch(task, unit, *sliding, size, target));
  sketch.decisions.push_back({"winograd", {std::to_string(size)}});
  return sketch;
}

}  // namespace tunefarm
