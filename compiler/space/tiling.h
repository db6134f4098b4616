#pragma once

#include <cstdint>

#include <vector>

#include "compiler/ir/target.h"
#include "compiler/space/anatomy.h"
#include "compiler/space/choice.h"

/// The CPU sketch. A unit's matrices are cut into blocks, which threads share, and each block into
/// register tiles:
///
///   parallel block:
///     [feeders]
///     for each tile of the block:
///       for depth:  accumulators[rows][vectors] += ...
///       root = f(accumulators)
///
/// With a depth chunk, the block's partial sums go to a buffer, so that one chunk of the panel
/// stays in the first-level cache for all the block's rows:
///
///   parallel block:
///     for each chunk:  for each tile:  for depth in the chunk:  ...
///     root = f(buffer)
namespace tunefarm {

enum class Direction : std::uint8_t { rows, columns };
enum class Placement : std::uint8_t { whole, block, inlined };

struct Tiling {
  std::int64_t rows = 1;     ///< Of a register tile.
  std::int64_t vectors = 1;  ///< In each of its rows.
  bool along_depth = false;  ///< Each vector is one result, and its lanes are terms of the sum.
  bool flatten = true;       ///< Tiles run on from one line of an image into the next.
  std::int64_t row_blocks = 1;
  std::int64_t column_blocks = 1;
  std::int64_t group = 1;                    ///< Blocks in one step of the parallel loop.
  Direction outer_blocks = Direction::rows;  ///< Which kind of block changes more slowly.
  Direction outer_tiles = Direction::columns;
  std::int64_t chunk = 0;  ///< Steps of the innermost depth axis; 0 for the whole depth at once.
  std::int64_t unroll = 1;
  Placement feeders = Placement::whole;
  /// Where each run packs a panel that is no constant, or decodes one. A decoded block is one
  /// stretch of the panel, for a sweep of tiles down the rows.
  Placement panel = Placement::inlined;
  bool prefetch = false;    ///< Fetches the next tile's panel while the rows use this one.
  bool fetch_tile = false;  ///< Fetches a tile's results, and the root's operands, before its sum.

  /// It takes one stretch of the panel to serve all of a block's rows before the next is needed.
  bool prefetches() const { return prefetch && outer_tiles == Direction::columns; }
};

/// 1, 2, 3, 4, 6, 8 and so on, as far as the first that gives each of `pieces` a block of its own.
std::vector<std::int64_t> block_counts(std::int64_t pieces);

/// How many results of `type` one vector holds.
std::int64_t lanes_for(Type type, const Target& target);

/// The tiles that fit the registers, without those that leave most of them idle.
Choice<Tiling> register_tiles(const Unit& unit, const Target& target);

/// The decisions worth making for `unit`. The first is the register tile.
std::vector<Choice<Tiling>> tiling_choices(const Unit& unit, const Target& target);

/// The sizes that follow from a tiling.
struct Geometry {
  Geometry(const Unit& unit, const Tiling& tiling, const Target& target);

  std::int64_t terms;         ///< That one instruction adds to each result.
  std::int64_t lanes;         ///< The results in a vector.
  std::int64_t width;         ///< Columns in a tile.
  std::int64_t packed_width;  ///< Columns that lie together in a packed panel.
  bool spans_groups;          ///< A vector holds several of them.
  bool flat;                  ///< All the row axes act as one.
  std::int64_t lines;         ///< Runs of rows that are tiled separately.
  std::int64_t line_length;
  std::int64_t row_tiles;
  std::int64_t column_tiles;
  std::int64_t row_tiles_per_block;
  std::int64_t column_tiles_per_block;
  std::int64_t unroll;
};

/// The steps that tile `unit`. Every tiling from `tiling_choices` gives legal ones.
Schedule tiling_steps(const Unit& unit, const Tiling& tiling, const Target& target);

/// Where a link of a fused chain runs.
struct Strip {
  std::string loop;
  bool is_own = false;  ///< It is the last link, whose batch and lines that loop was made from.
};

/// The same for what one strip needs of `unit`. It takes the place of the blocks.
Schedule strip_steps(const Unit& unit, const Tiling& tiling, const Strip& strip,
                     const Target& target);

/// A rough time in cycles, good for ranking the tilings of one unit.
double tiling_cycles(const Unit& unit, const Tiling& tiling, const Target& target);

}  // namespace tunefarm
