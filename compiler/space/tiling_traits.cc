#include "compiler/space/tiling.h"
#include "support/basics.h"

namespace tunefarm {

Traits tiling_traits(const Unit& unit, const Tiling& tiling, const Target& target) {
  if (!unit.columns) {
    return {};
  }
  const Geometry geometry(unit, tiling, target);
  double depth = 1;
  for (const SizedAxis& axis : unit.depth) {
    depth *= real(axis.extent);
  }
  const double rows = real(geometry.lines * geometry.line_length);
  const double columns = real(unit.columns->extent);
  const double block_rows = std::min(real(geometry.row_tiles_per_block * tiling.rows), rows);
  const double block_columns =
      std::min(real(geometry.column_tiles_per_block * geometry.width), columns);
  const double blocks =
      real(unit.batches * ceil_div(geometry.row_tiles, geometry.row_tiles_per_block) *
           ceil_div(geometry.column_tiles, geometry.column_tiles_per_block));
  const double run =
      tiling.chunk > 0 ? depth * real(tiling.chunk) / real(unit.depth.back().extent) : depth;
  const double streamed = real(unit.streamed_bytes) / real(unit.batches) * block_rows / rows;
  return {{"rows", rows},
          {"columns", columns},
          {"depth", depth},
          {"broadcasts", unit.broadcasts ? 1.0 : 0.0},
          {"vectors", real(tiling.vectors)},
          {"accumulators", real(tiling.rows * tiling.vectors)},
          {"loads for each sum", 1 / real(tiling.rows) + 1 / real(tiling.vectors)},
          {"unrolled sums", real(tiling.rows * tiling.vectors * geometry.unroll)},
          {"filled rows", rows / real(geometry.row_tiles * tiling.rows)},
          {"filled columns", columns / real(geometry.column_tiles * geometry.width)},
          {"steps for each thread", blocks / real(tiling.group * target.threads)},
          {"block rows", block_rows},
          {"block columns", block_columns},
          {"tile's panel bytes", 4 * run * real(geometry.width)},
          {"tile's streamed bytes", 4 * run * real(tiling.rows)},
          {"block's panel bytes", 4 * depth * block_columns},
          {"block's streamed bytes", streamed},
          {"block's result bytes", 4 * block_rows * block_columns}};
}

}  // namespace tunefarm
