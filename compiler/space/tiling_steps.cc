#include <algorithm>
#include <span>

#include "compiler/space/panel_copy.h"
#include "compiler/space/step_writer.h"
#include "compiler/space/tiling.h"
#include "support/basics.h"

namespace tunefarm {
namespace {

/// A copy is shared among threads along its first axis of at least this many steps.
constexpr std::int64_t kLongLoop = 8;

constexpr std::int64_t kLongestBlock = 1 << 16;
constexpr std::int64_t kMostShuffled = 32;  ///< Vectors in a line.

/// A stage's loops, sorted into the roles of a batch of matrices. `rows` may be empty.
struct Matrix {
  Loops batch;
  Loops rows;
  std::string columns;
};

class Tiler : StepWriter {
 public:
  Tiler(const Unit& unit, const Tiling& tiling, const Target& target)
      : unit_(unit), tiling_(tiling), geometry_(unit, tiling, target) {}

  Schedule steps(const std::optional<Strip>& strip) {
    if (packs()) {
      write_panel_copy(*this, unit_, tiling_, geometry_);
    }
    const std::vector<Stage> feeders =
        unit_.dots && unit_.dots->converts() ? std::vector{convert_operand()} : unit_.feeders;
    const std::string block =
        strip ? tile_in_strip(*strip) : (tiling_.chunk > 0 ? tile_in_chunks() : tile_directly());
    if (tiling_.panel == Placement::block && packs() && !unit_.panel->decoder) {
      take(ComputeAt{panel_name(unit_), block});
    }
    for (const Stage& feeder : feeders) {
      place_feeder(feeder, block);
    }
    return written();
  }

 private:
  /// Makes one copy of the type that the dot products take, in the feeders' place, and returns its
  /// name and axes.
  Stage convert_operand() {
    const Dots& dots = *unit_.dots;
    Stage copy{unit_.reduction->name + "_converted", {}, {}};
    take(CacheRead{dots.operand.name, unit_.reduction->name, copy.name, {}, dots.operand_type});
    for (const Stage& feeder : unit_.feeders) {
      take(Inline{feeder.name});
    }
    for (const Expr& extent : dots.operand.shape) {
      copy.axes.push_back({fmt::format("a{}", copy.axes.size()), extent});
    }
    return copy;
  }

  bool packs() const {
    return unit_.panel &&
           (unit_.panel->constant || (tiling_.panel != Placement::inlined && !tiling_.along_depth));
  }

  // One block stays one block at every size, which spares each block the divisions that find it.

  std::int64_t row_tiles_per_block() const {
    std::int64_t tiles = 1;
    for (const SizedAxis& axis : unit_.rows) {
      tiles *= axis.most;
    }
    const bool grows =
        std::ranges::any_of(unit_.rows, [](const SizedAxis& a) { return a.most > a.extent; });
    return tiling_.row_blocks == 1 && grows && tiles <= kLongestBlock
               ? tiles
               : geometry_.row_tiles_per_block;
  }

  std::int64_t column_tiles_per_block() const {
    return tiling_.column_blocks == 1 && unit_.columns->most <= kLongestBlock
               ? ceil_div(unit_.columns->most, geometry_.width)
               : geometry_.column_tiles_per_block;
  }

  static Loops ordered(Direction outer, const Loops& rows, const Loops& columns) {
    return outer == Direction::rows ? rows + columns : columns + rows;
  }

  Matrix matrix_of(const Stage& stage) {
    Matrix matrix;
    for (std::size_t i = 0; i < stage.axes.size(); ++i) {
      const std::string loop = loop_name(stage.name, stage.axes[i].name);
      if (i == unit_.columns->position) {
        matrix.columns = loop;
      } else if (std::ranges::count(unit_.rows, i, &SizedAxis::position) > 0) {
        matrix.rows.push_back(loop);
      } else {
        matrix.batch.push_back(loop);
      }
    }
    if (geometry_.flat) {
      matrix.rows = fuse(matrix.rows, "rows");
    }
    return matrix;
  }

  Loops depth_loops() const {
    Loops loops;
    for (const SizedAxis& axis : unit_.depth) {
      loops.push_back(
          loop_name(unit_.reduction->name, unit_.reduction->reduction_axes[axis.position].name));
    }
    return loops;
  }

  /// Puts `outer` around a tile, and makes the tile straight-line vector code.
  void finish_tile(const Loops& outer, const Loops& unrolled, const std::string& columns,
                   const Loops& for_each_vector = {}) {
    const Halves vectors = split(columns, geometry_.lanes, Tail::mask);
    const Loops tile = unrolled + vectors.outer + for_each_vector;
    reorder(outer + tile + vectors.inner);
    bind(tile, LoopKind::unrolled);
    bind(vectors.inner, LoopKind::vectorized);
  }

  /// Fuses the batch with the block loops, which must be outermost, and shares them out.
  std::string share_blocks(const Loops& loops) {
    const Loops block = fuse(loops, "block");
    const Halves group =
        tiling_.group > 1 ? split(block[0], tiling_.group, Tail::mask) : Halves{block, block};
    bind(group.outer, LoopKind::parallel);
    return group.inner[0];
  }

  std::string tile_directly() {
    const Matrix root = matrix_of(unit_.root);
    const Halves rows = split_last(root.rows, tiling_.rows, Tail::peel);
    const Halves columns = split_columns(root);
    const Halves row_tiles =
        split_last(fuse(rows.outer, "rows"), row_tiles_per_block(), Tail::mask);
    const Halves column_tiles = split(columns.outer[0], column_tiles_per_block(), Tail::mask);
    const Loops blocks =
        root.batch + ordered(tiling_.outer_blocks, row_tiles.outer, column_tiles.outer);
    const Loops tiles = ordered(tiling_.outer_tiles, row_tiles.inner, column_tiles.inner);
    finish_tile(blocks + tiles, rows.inner, columns.inner[0]);
    std::string block = share_blocks(blocks);
    fill_tile(tiles.back(), column_tiles.inner[0]);
    return block;
  }

  std::string tile_in_strip(const Strip& strip) {
    Matrix root = matrix_of(unit_.root);
    if (strip.is_own) {
      root.batch.clear();
      root.rows[0] = inner_of(root.rows[0]);
    } else {
      take(ComputeAt{unit_.root.name, strip.loop});
    }
    const Halves rows = split_last(root.rows, tiling_.rows, Tail::peel);
    const Halves columns = split_columns(root);
    const Loops tiles = ordered(tiling_.outer_tiles, rows.outer, columns.outer);
    finish_tile(root.batch + tiles, rows.inner, columns.inner[0]);
    fill_tile(tiles.back(), columns.outer[0]);
    return strip.loop;
  }

  /// A packed panel has its own room for a last vector, and is aligned to the tiles.
  Halves split_columns(const Matrix& root) {
    return split(root.columns, geometry_.width, packs() ? Tail::peel : Tail::shift);
  }

  /// Each step of `tile` is one tile, and each step of `panel` takes the next stretch of the panel.
  void fill_tile(const std::string& tile, const std::string& panel) {
    if (tiling_.fetch_tile) {
      take(Prefetch{unit_.root.name, tile});
    }
    if (unit_.reduction) {
      take(ComputeAt{unit_.reduction->name, tile});
      tile_sums();
    }
    take_stretches(panel);
  }

  /// Each step of `loop` takes the next stretch of the panel.
  void take_stretches(const std::string& loop) {
    if (tiling_.prefetches()) {
      take(Prefetch{stored_panel_name(unit_), loop});
    }
    if (tiling_.panel == Placement::block && unit_.panel->decoder) {
      take(ComputeAt{panel_name(unit_), loop});
    }
  }

  /// The loops of the reduction, which is computed for one tile at a time.
  void tile_sums() {
    const Matrix tile = matrix_of(*unit_.reduction);
    const Halves terms = geometry_.terms > 1
                             ? split_last(depth_loops(), geometry_.terms, Tail::peel)
                             : Halves{depth_loops(), {}};
    Halves depth = split_last(terms.outer, geometry_.unroll, Tail::peel);
    Loops members;  // Unrolled, they share one load of their groups.
    if (geometry_.spans_groups && unit_.slides_within_members) {
      members = {depth.outer.end()[-2]};
      depth.outer.erase(depth.outer.end() - 2);
    }
    const auto last_row = tile.rows.end() - (tile.rows.empty() ? 0 : 1);
    const Loops outer = tile.batch + Loops(tile.rows.begin(), last_row) + depth.outer;
    const Loops row(last_row, tile.rows.end());
    if (tiling_.along_depth) {
      const Loops unrolled = depth.inner + row + Loops{tile.columns};
      reorder(outer + unrolled + terms.inner);
      bind(unrolled, LoopKind::unrolled);
      bind(terms.inner, LoopKind::vectorized);
    } else if (unit_.dots) {
      const Halves vectors = split(tile.columns, geometry_.lanes, Tail::mask);
      reorder(outer + depth.inner + row + vectors.outer + vectors.inner + terms.inner);
      bind(depth.inner + row + vectors.outer, LoopKind::unrolled);
      take(Tensorize{vectors.inner[0], unit_.dots->intrinsic, true, true});
      if (unit_.panel->decoder && tiling_.panel == Placement::inlined) {
        take(ComputeAt{panel_name(unit_), outer.back()});
      }
    } else if ((unit_.slide > 0 && !unit_.broadcasts) || geometry_.spans_groups) {
      // One vector goes down the rows, so that each load that steps share is soon done with.
      finish_tile(outer, {}, tile.columns, members + row + depth.inner);
    } else {
      finish_tile(outer, depth.inner + row, tile.columns);
    }
  }

  std::string tile_in_chunks() {
    const Matrix root = matrix_of(unit_.root);
    const Halves rows = split(root.rows[0], row_tiles_per_block() * tiling_.rows, Tail::peel);
    const Halves columns =
        split(root.columns, column_tiles_per_block() * geometry_.width, Tail::peel);
    const Halves vectors = split(columns.inner[0], geometry_.lanes, Tail::peel);
    const Loops blocks = root.batch + ordered(tiling_.outer_blocks, rows.outer, columns.outer);
    reorder(blocks + rows.inner + vectors.outer + vectors.inner);
    bind(vectors.inner, LoopKind::vectorized);
    std::string block = share_blocks(blocks);

    take(ComputeAt{unit_.reduction->name, block});
    const Matrix sums = matrix_of(*unit_.reduction);
    const Halves tile_rows = split(sums.rows[0], tiling_.rows, Tail::peel);
    const Halves tile_columns = split(sums.columns, geometry_.width, Tail::peel);
    Loops window = depth_loops();
    const Halves chunks = split(window.back(), tiling_.chunk, Tail::peel);
    const Halves depth = split(chunks.inner[0], geometry_.unroll, Tail::peel);
    window.pop_back();
    finish_tile(sums.batch + chunks.outer +
                    ordered(tiling_.outer_tiles, tile_rows.outer, tile_columns.outer) + window +
                    depth.outer,
                depth.inner + tile_rows.inner, tile_columns.inner[0]);
    take_stretches(tile_columns.outer[0]);
    return block;
  }

  void place_feeder(const Stage& feeder, const std::string& block) {
    if (tiling_.feeders == Placement::inlined) {
      take(Inline{feeder.name});
      return;
    }
    if (tiling_.feeders == Placement::block) {
      take(ComputeAt{feeder.name, block});
    }
    if (feeder.axes.empty()) {
      return;
    }
    const auto lines = std::span(feeder.axes).first(feeder.axes.size() - 1);
    const auto shared = std::ranges::find_if(lines, [](const Axis& axis) {
      return axis.extent.constant().value_or(kLongLoop) >= kLongLoop;
    });
    if (tiling_.feeders == Placement::whole && shared != lines.end()) {
      bind({loop_name(feeder.name, shared->name)}, LoopKind::parallel);
    }
    const std::string last = loop_name(feeder.name, feeder.axes.back().name);
    const std::int64_t lanes = tiling_.along_depth ? geometry_.terms : geometry_.lanes;
    const std::int64_t length = feeder.axes.back().extent.constant().value_or(kLongestBlock);
    // Unrolled, each vector of a shuffle knows which lanes of which loads it takes.
    const bool unrolls = unit_.has_scattered_feed && length <= kMostShuffled * lanes;
    const Halves vectors = split(last, lanes, unrolls ? Tail::mask : Tail::peel);
    bind(unrolls ? vectors.outer : Loops(), LoopKind::unrolled);
    bind(vectors.inner, LoopKind::vectorized);
  }

  const Unit& unit_;
  const Tiling& tiling_;
  Geometry geometry_;
};

}  // namespace

Schedule tiling_steps(const Unit& unit, const Tiling& tiling, const Target& target) {
  return unit.columns ? Tiler(unit, tiling, target).steps({}) : Schedule{};
}

Schedule strip_steps(const Unit& unit, const Tiling& tiling, const Strip& strip,
                     const Target& target) {
  return Tiler(unit, tiling, target).steps(strip);
}

}  // namespace tunefarm
