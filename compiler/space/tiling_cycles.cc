#include <algorithm>
#include <cmath>
#include <numeric>

#include "compiler/space/tiling.h"
#include "support/basics.h"

namespace tunefarm {
namespace {

// A core as the model sees it: two multiply-adds and two loads a cycle.
constexpr double kPorts = 2;
constexpr double kLatency = 4;
constexpr double kIssueWidth = 4;

// Prefetching hides most traffic, so these are the cycles a byte that still show.
constexpr double kFromL2 = 1.0 / 400;
constexpr double kFromL3 = 1.0 / 40;
constexpr double kFromMemory = 1.0 / 16;
constexpr double kCopy = 1.0 / 12;

/// No prefetching brings bytes from the last-level cache faster than this.
constexpr double kLeastFromL3 = 1.0 / 8;

/// The part of a cache that one operand can count on.
constexpr double kUsable = 0.6;

class CostModel {
 public:
  CostModel(const Unit& unit, const Tiling& tiling, const Target& target)
      : unit_(unit), tiling_(tiling), target_(target), geometry_(unit, tiling, target) {
    for (const SizedAxis& axis : unit.depth) {
      depth_ *= real(axis.extent);
    }
    if (unit.reduction) {
      run_ = real(tiling.chunk > 0 ? tiling.chunk : unit.depth.back().extent);
      chunks_ = real(unit.depth.back().extent) / run_;
    }
    if (const auto& dots = unit.dots) {
      operand_growth_ = real(bytes_of(dots->operand_type)) / real(bytes_of(dots->operand.type));
      panel_growth_ = decoder_ != nullptr ? 1
                                          : real(bytes_of(dots->panel_type)) /
                                                real(bytes_of(unit.panel->access.type()));
    }
    const double steps = std::ceil(run_ / real(geometry_.terms));
    depth_ *= steps / run_ * (skips_ ? *unit.unpadded : 1);
    run_ = steps;
  }

  double cycles() const {
    constexpr double kBlockOverhead = 60;
    const double blocks = real(unit_.batches) * row_blocks_ * column_blocks_;
    const double group = real(tiling_.group);
    const double work = std::max(tiles(), unit_.broadcasts ? far_bytes() * kLeastFromL3 : 0) +
                        traffic() + copies() + blocks * kBlockOverhead / group;
    const double threads = target_.threads;
    const double biggest = group * work / real(unit_.batches) *
                           real(geometry_.row_tiles_per_block * geometry_.column_tiles_per_block) /
                           real(geometry_.row_tiles * geometry_.column_tiles);
    // Threads finish, on average, half a block apart.
    return std::max(biggest, work / threads + biggest * (1 - 1 / threads) / 2);
  }

 private:
  /// Whether the rows of a tile share loads, as their windows overlap within the unrolled steps.
  bool shares() const { return unit_.slide > 0 && unit_.slide < geometry_.unroll && !wraps_; }

  double unshared() const { return shares() ? real(unit_.slide) / real(geometry_.unroll) : 1; }

  /// The loads and stores in each step for the shared values that find no register.
  double spills(double rows, double vectors) const {
    const double unroll = real(geometry_.unroll);
    double held = unroll * (vectors > 1 && unroll > 4 ? 3 : 2);
    if (unit_.broadcasts && !geometry_.spans_groups) {
      held = vectors + rows * real(unit_.slide);
    } else if (unit_.slides_within_members) {
      held += rows * real(unit_.slide);
    }
    const double excess = rows * vectors + held - real(target_.instructions.vector_registers);
    return (shares() || geometry_.spans_groups) && excess > 0 ? 4 * excess : 0;
  }

  /// Rows that lie a multiple of 4 KiB apart share one set of the first-level cache, and evict each
  /// other once they outnumber its ways. This is by how many times.
  double overflow(double rows) const {
    constexpr std::int64_t kWayBytes = 4096;
    constexpr double kWays = 8;
    const bool is_narrowed =
        !unit_.broadcasts && tiling_.feeders == Placement::block && column_blocks_ > 1;
    const std::int64_t stride = is_narrowed
                                    ? 4 * geometry_.column_tiles_per_block * geometry_.width
                                    : std::llround(real(unit_.row_stride) * operand_growth_);
    const double in_one_set = stride > 0 ? rows * real(std::gcd(stride, kWayBytes)) / kWayBytes : 0;
    return std::max(in_one_set - kWays, 0.0) / kWays;
  }

  /// The next tile takes most of a long window again, from the second-level cache if it is gone.
  double far_windows(double rows, double vectors) const {
    const bool is_long = !unit_.broadcasts && unit_.slide > 0 && run_ > 8;
    return is_long ? std::min(overflow(rows + run_), 1.0) * (rows * unshared() + 1) * vectors : 0;
  }

  /// For each row of a tile. Steps that are unrolled over a whole group share one load of it.
  double row_loads(double vectors) const {
    if (geometry_.spans_groups) {
      const bool is_whole = unit_.slides_within_members || geometry_.unroll == *unit_.group;
      return vectors * (is_whole ? 1 / real(*unit_.group) : 4);
    }
    return unit_.broadcasts ? 1 : vectors;
  }

  /// What feeders cost in each step if they are inlined, counted in loads.
  double feeding(double rows, double vectors) const {
    const bool takes_vectors = !unit_.broadcasts || geometry_.spans_groups;
    double loads = 0;
    if (!skips_) {  // The tests for padding. A vector's is a mask, where the processor has those.
      const bool masks = !unit_.broadcasts && target_.instructions.level >=
                                                  (is_float(unit_.reduction->body.type()) ? 3 : 4);
      loads +=
          masks ? 2 + (geometry_.flat ? 2 * rows : 0) : 4 * rows * (takes_vectors ? vectors : 1);
    }
    // At an open size, no lane of a strided vector is known to miss the padding.
    if (unit_.has_scattered_feed ||
        (unit_.has_strided_columns && unit_.columns->most > unit_.columns->extent)) {
      loads += rows * vectors * real(geometry_.lanes * geometry_.terms);
    }
    return loads + (computes_feed_ ? 4 * rows * row_loads(vectors) : 0);
  }

  /// One step of the depth for a tile of this shape.
  double step(double rows, double vectors) const {
    const double edge = shares() ? 1 - unshared() : 0;
    const double shuffles = geometry_.spans_groups ? (rows * unshared() + edge) * vectors : 0;
    const double decoding =
        decoder_ != nullptr && tiling_.panel == Placement::inlined ? decoder_->operations : 0;
    const double sums = (rows + decoding) * vectors + shuffles;
    double loads = rows * row_loads(vectors) * unshared() + (unit_.panel ? vectors : 0) +
                   spills(rows, vectors);
    if (unit_.panel && !unit_.panel->constant && tiling_.panel == Placement::inlined) {
      const bool is_near =
          real(unit_.panel->bytes) / real(unit_.batches) <= real(target_.instructions.l2_bytes) / 4;
      loads +=
          vectors * (unit_.panel->contiguous || tiling_.along_depth ? (is_near ? 0 : 1)
                                                                    : 2 * real(geometry_.lanes));
    }
    loads += tiling_.feeders == Placement::inlined ? feeding(rows, vectors) : 0;
    constexpr double kAddressRegisters = 9;
    if (skips_ || wraps_) {
      loads += std::max(rows - kAddressRegisters, 0.0);
    }
    const double instructions = sums + loads + (prefetches_ ? 7 : 5) / real(geometry_.unroll);
    const double bound = std::max({sums / kPorts, loads / kPorts, instructions / kIssueWidth,
                                   unit_.reduction ? 1.2 * kLatency : 0});
    // Near any bound, every other instruction costs a little, and a load more.
    // LLVM does not manage without a spill where thirty-two registers are all but taken.
    const double crowding = rows * vectors + vectors >= 30 ? 0.3 : 0;
    return bound * (1 + overflow(rows)) + far_windows(rows, vectors) + instructions / 50 +
           loads / 12 + crowding;
  }

  double tile(double rows, double vectors) const {
    if (rows == 0 || vectors == 0) {
      return 0;
    }
    const double addresses = wraps_ ? 3 * rows : 0;
    const double visit = 12 + addresses + 2 * rows +
                         rows * vectors * (tiling_.chunk > 0 ? 2 : (tiling_.fetch_tile ? 1.5 : 1));
    const double restart = (run_ > real(geometry_.unroll) ? 4 : 0) + (skips_ ? 6 + 3 * rows : 0);
    const double folding = tiling_.along_depth ? 4 * rows * vectors : 0;
    return depth_ * (step(rows, vectors) + restart / run_) + folding + visit * chunks_ +
           (tiling_.chunk > 0 ? 2 * rows * vectors : 0);
  }

  double tiles() const {
    const std::int64_t columns = unit_.columns->extent;
    const auto line = [&](std::int64_t vectors) {
      return real(geometry_.line_length / tiling_.rows) * tile(real(tiling_.rows), real(vectors)) +
             tile(real(geometry_.line_length % tiling_.rows), real(vectors));
    };
    return real(unit_.batches * geometry_.lines) *
           (real(columns / geometry_.width) * line(tiling_.vectors) +
            line(ceil_div(columns % geometry_.width, geometry_.lanes)));
  }

  /// How often an operand comes from beyond the second-level cache. It is cut into `blocks` along
  /// `own`, and used by `other_blocks` blocks and `other_tiles` tiles in the other direction.
  double passes(double bytes, Direction own, double blocks, double other_blocks,
                std::int64_t other_tiles) const {
    const auto fits = [&](double n) { return n <= kUsable * real(target_.instructions.l2_bytes); };
    const auto own_tiles = own == Direction::rows ? geometry_.row_tiles : geometry_.column_tiles;
    if (!fits(bytes / (tiling_.outer_tiles == own ? real(own_tiles) : blocks) / chunks_)) {
      return real(other_tiles);
    }
    return fits(bytes) || (tiling_.outer_blocks == own && fits(bytes / blocks)) ? 1 : other_blocks;
  }

  /// What the operands bring in from beyond the second-level cache.
  double far_bytes() const {
    const double streamed = real(unit_.streamed_bytes) * operand_growth_;
    if (!unit_.broadcasts) {
      return streamed;
    }
    const double batches = real(unit_.batches);
    const double panel = real(unit_.panel->bytes) * panel_growth_;
    const double share = unit_.group ? real(*unit_.group) / real(unit_.columns->extent) : 1;
    return (skips_ ? *unit_.unpadded : 1) *
           (streamed *
                std::ceil(share * passes(share * streamed / batches, Direction::rows, row_blocks_,
                                         column_blocks_, geometry_.column_tiles)) +
            panel * passes(unit_.panel->constant ? panel : panel / batches, Direction::columns,
                           column_blocks_, row_blocks_, geometry_.row_tiles));
  }

  double traffic() const {
    // If each byte is needed once, what counts is to take it in order.
    if (!unit_.broadcasts || unit_.group.value_or(kMaxElements) <= geometry_.lanes) {
      const bool in_order = tiling_.outer_tiles == Direction::rows && column_blocks_ == 1;
      return far_bytes() * kFromL3 * (in_order || unit_.rows.empty() ? 1 : 2);
    }
    const double batches = real(unit_.batches);
    const double panel = real(unit_.panel->bytes) * panel_growth_;

    // The tile's operand on the outer side is reused from the first-level cache, if it fits there.
    const auto reloaded = [&](std::int64_t extent, Direction own) {
      const double bytes = 4 * real(extent) * depth_;
      const bool stays = tiling_.outer_tiles == own &&
                         bytes / chunks_ <= kUsable * real(target_.instructions.l1_bytes);
      return stays ? 0 : bytes;
    };
    const double near =
        batches * real(geometry_.row_tiles * geometry_.column_tiles) *
        (reloaded(tiling_.rows, Direction::rows) + reloaded(geometry_.width, Direction::columns));
    // A tile takes its panel faster than memory can give it. Only prefetching evens that out.
    const double first_touch = panel * kFromMemory * (1 - prefetched_share());
    return far_bytes() * kFromL3 + near * kFromL2 + first_touch + partial_sums() +
           scattered_stores() + late_results();
  }

  /// It takes a sweep down many rows to bring in the next stretch of the panel.
  double prefetched_share() const {
    constexpr std::int64_t kEnoughRows = 64;
    const std::int64_t enough = std::min(ceil_div(kEnoughRows, tiling_.rows), geometry_.row_tiles);
    return prefetches_ ? std::min(real(geometry_.row_tiles_per_block) / real(enough), 1.0) : 0;
  }

  double result_bytes() const {
    return real(bytes_of(unit_.root.body.type())) *
           real(unit_.batches * geometry_.lines * geometry_.line_length * unit_.columns->extent);
  }

  /// Tiles that go down the columns write a little of each row, which the hardware cannot foresee.
  /// Under constant weights that costs only if a block's results outgrow the cache meanwhile.
  double scattered_stores() const {
    const bool goes_down = tiling_.outer_tiles == Direction::columns || column_blocks_ > 1;
    const double swept =
        result_bytes() / real(unit_.batches) /
        (tiling_.outer_blocks == Direction::rows || column_blocks_ == 1 ? row_blocks_ : 1);
    const bool is_near = unit_.panel->constant && swept <= real(target_.instructions.l2_bytes) / 2;
    return goes_down && geometry_.column_tiles > 1 && !is_near ? result_bytes() * kFromL3 : 0;
  }

  /// A tile's sum cannot hide the wait for results that lie beyond the second-level cache.
  double late_results() const {
    const double bytes = result_bytes();
    const bool are_far = bytes / target_.threads > kUsable * real(target_.instructions.l2_bytes);
    return are_far && !(tiling_.fetch_tile && tiling_.chunk == 0) ? bytes * kFromL3 : 0;
  }

  double partial_sums() const {
    if (tiling_.chunk == 0) {
      return 0;
    }
    const double bytes = 4 * real(geometry_.line_length * unit_.columns->extent);
    const bool near =
        bytes / row_blocks_ / column_blocks_ < real(target_.instructions.l2_bytes) / 4;
    return real(unit_.batches) * bytes * 2 * chunks_ * (near ? 4 * kFromL2 : kFromL3);
  }

  double copies() const {
    double bytes = 0;
    if (decoder_ != nullptr && tiling_.panel == Placement::block) {
      const double vectors = depth_ * real(ceil_div(unit_.columns->extent, geometry_.lanes));
      const bool stays_near =
          4 * real(geometry_.width) * depth_ / chunks_ <= 0.8 * real(target_.instructions.l1_bytes);
      bytes =
          row_blocks_ * vectors * ((stays_near ? 1 : 7) + decoder_->operations / kPorts) / kCopy;
    } else if (tiling_.panel !=
               Placement::inlined) {  // A whole copy is written out, and read back.
      bytes = real(unit_.panel->bytes) * (unit_.panel->contiguous ? 1 : 4) *
              (tiling_.panel == Placement::block ? row_blocks_ / 2 : 1.5 / unit_.panel->sharers);
    }
    const bool feeds = !unit_.feeders.empty() || (unit_.dots && unit_.dots->converts());
    if (feeds && tiling_.feeders == Placement::whole) {
      bytes += 2 * real(unit_.streamed_bytes);  // Written out, and read back.
    } else if (feeds && tiling_.feeders == Placement::block) {
      const double lines = unit_.rows.empty() ? 1 : real(unit_.rows[0].extent);
      const double overlap = 1 + 3 * row_blocks_ / lines;
      const double copies = unit_.broadcasts && !unit_.group ? column_blocks_ : 1;
      const double each = real(unit_.streamed_bytes) * overlap * copies /
                          (real(unit_.batches) * row_blocks_ * column_blocks_);
      const bool stays_near = each <= real(target_.instructions.l2_bytes) / 3;
      bytes += real(unit_.streamed_bytes) * overlap * copies * (stays_near ? 1 : 2);
    }
    return bytes * kCopy;
  }

  const Unit& unit_;
  const Tiling& tiling_;
  const Target& target_;
  Geometry geometry_;
  double row_blocks_ = real(ceil_div(geometry_.row_tiles, geometry_.row_tiles_per_block));
  double column_blocks_ = real(ceil_div(geometry_.column_tiles, geometry_.column_tiles_per_block));
  bool prefetches_ = tiling_.prefetches();
  /// Some tiles run from one line into the next, so each row has an address of its own.
  bool wraps_ = geometry_.flat && unit_.rows.size() > 1 &&
                (unit_.rows[1].extent % tiling_.rows != 0 ||
                 unit_.rows[1].most > unit_.rows[1].extent);
  bool skips_ = unit_.unpadded && tiling_.feeders == Placement::inlined && !geometry_.spans_groups;
  bool computes_feed_ = !std::ranges::all_of(unit_.feeders, moves_data);
  const Decoder* decoder_ = unit_.panel && unit_.panel->decoder ? &*unit_.panel->decoder : nullptr;
  /// The bytes that tiles take of each operand, for each that is stored.
  double operand_growth_ = 1;
  double panel_growth_ = 1;
  double depth_ = 1;
  double run_ = 1;  ///< Steps of the innermost depth loop.
  double chunks_ = 1;
};

}  // namespace

double tiling_cycles(const Unit& unit, const Tiling& tiling, const Target& target) {
  return unit.columns ? CostModel(unit, tiling, target).cycles() : 0;
}

}  // namespace tunefarm
