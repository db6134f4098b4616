#include <algorithm>
#include <numeric>

#include "compiler/space/tiling.h"
#include "support/basics.h"

namespace tunefarm {
namespace {

using Numbers = std::vector<std::int64_t>;

/// The width of a shared panel. Every tile takes a whole number of those.
constexpr std::int64_t kSharedVectors = 2;

std::int64_t lanes_of(const Unit& unit, const Target& target) {
  return lanes_for(unit.root.body.type(), target);
}

std::int64_t row_count(const Unit& unit, std::int64_t SizedAxis::* size = &SizedAxis::extent) {
  return std::transform_reduce(unit.rows.begin(), unit.rows.end(), std::int64_t{1},
                               std::multiplies(), std::mem_fn(size));
}

const Decoder* decoder_in(const Unit& unit) {
  return unit.panel && unit.panel->decoder ? &*unit.panel->decoder : nullptr;
}

bool shares_panel(const Unit& unit) {
  return unit.panel && unit.panel->is_shared;
}

/// Whether the sum is long enough to fill the lanes, and either few columns would leave many idle,
/// or few rows would not pay for turning the panel over in each run.
bool may_go_along_depth(const Unit& unit, const Target& target) {
  constexpr std::int64_t kFewRows = 4;
  const std::int64_t lanes = lanes_of(unit, target);
  if (!unit.has_dense_depth || decoder_in(unit) || unit.dots || unit.depth.back().extent < lanes ||
      unit.reduction->body.type() != Type::float32) {
    return false;
  }
  return unit.panel->constant ? unit.columns->most % lanes != 0 && unit.columns->most < 3 * lanes
                              : row_count(unit) <= kFewRows;
}

/// The columns of a tile of so many vectors. It stays within a group, unless whole groups make up
/// a vector.
std::int64_t tile_width(const Unit& unit, std::int64_t vectors, std::int64_t lanes) {
  std::int64_t width = vectors * lanes;
  while (unit.group && !(*unit.group < lanes && lanes % *unit.group == 0) &&
         *unit.group % width != 0) {
    --width;
  }
  return width;
}

void add_tiles(const Unit& unit, const Target& target, bool along_depth, Choice<Tiling>& choice) {
  constexpr std::int64_t kMostRows = 14;  // Each row may need an address register.
  const std::int64_t registers = unit.reduction ? target.instructions.vector_registers : 6;
  const std::int64_t most_rows =
      unit.reduction ? std::min(row_count(unit, &SizedAxis::most), kMostRows) : 1;
  const std::int64_t lanes = along_depth ? 1 : lanes_of(unit, target);
  std::vector<std::pair<std::int64_t, std::int64_t>> fitting;
  std::int64_t largest = 1;
  for (const std::int64_t vectors : {1, 2, 3, 4, 6, 8}) {
    const bool is_filled = vectors <= ceil_div(unit.columns->most, lanes) &&
                           vectors == ceil_div(tile_width(unit, vectors, lanes), lanes) &&
                           (!shares_panel(unit) || vectors % kSharedVectors == 0);
    for (std::int64_t rows = 1; is_filled && rows <= most_rows; ++rows) {
      const std::int64_t operands = 1 + (rows > 1 && unit.panel ? vectors : 1) +
                                    (unit.dots && !unit.dots->accumulates ? 1 : 0);
      if (rows * vectors + operands <= registers) {
        fitting.emplace_back(rows, vectors);
        largest = std::max(largest, rows * vectors);
      }
    }
  }
  for (const auto& [rows, vectors] : fitting) {
    if (rows * vectors * (unit.broadcasts ? 2 : 4) >= largest) {
      choice.options.push_back(
          {fmt::format("{}x{}{}", rows, vectors, along_depth ? "_dots" : ""), [=](Tiling& tiling) {
             tiling.rows = rows;
             tiling.vectors = vectors;
             tiling.along_depth = along_depth;
           }});
    }
  }
}

void add_depth_choices(const Unit& unit, const Target& target,
                       std::vector<Choice<Tiling>>& choices) {
  const Decoder* decoder = decoder_in(unit);
  const bool has_chunks = unit.broadcasts && !unit.rows.empty() && !unit.dots && !unit.group &&
                          !may_go_along_depth(unit, target);
  SizedAxis innermost = unit.depth.back();
  innermost.extent /= unit.dots ? unit.dots->terms : 1;
  const bool fixed =
      unit.reduction->reduction_axes[innermost.position].extent.constant().has_value();
  Numbers unrolls{1};
  Numbers chunks{0};
  for (std::int64_t factor = 2; fixed && factor <= std::min<std::int64_t>(innermost.extent, 512);
       ++factor) {
    // The steps of a long sliding window share their loads, which pays for a tail.
    if (unit.slide > 0 && !unit.broadcasts && innermost.extent > 8 &&
        (factor == 6 || factor == 8)) {
      unrolls.push_back(factor);
    }
    if (innermost.extent % factor != 0) {
      continue;
    }
    if (factor <= 4 || (factor == innermost.extent && factor <= 8)) {
      unrolls.push_back(factor);
    }
    if (factor % 16 == 0 && factor < innermost.extent && has_chunks) {
      chunks.push_back(factor);
    }
  }
  if (decoder && decoder->codes_in_byte > 1) {
    unrolls = {decoder->codes_in_byte, 2 * decoder->codes_in_byte};
  }
  choices.push_back(numbered("unroll", &Tiling::unroll, unrolls));
  choices.push_back(numbered("chunk", &Tiling::chunk, chunks));
}

}  // namespace

Numbers block_counts(std::int64_t pieces) {
  Numbers counts{1};
  while (counts.back() < std::min<std::int64_t>(pieces, 1024)) {
    counts.push_back(counts.size() < 3 ? counts.back() + 1 : 2 * counts.end()[-2]);
  }
  return counts;
}

std::int64_t lanes_for(Type type, const Target& target) {
  return target.instructions.vector_bytes / std::max<std::int64_t>(bytes_of(type), 4);
}

Choice<Tiling> register_tiles(const Unit& unit, const Target& target) {
  Choice<Tiling> choice{"tile", {}};
  add_tiles(unit, target, false, choice);
  if (may_go_along_depth(unit, target)) {
    add_tiles(unit, target, true, choice);
  }
  return choice;
}

std::vector<Choice<Tiling>> tiling_choices(const Unit& unit, const Target& target) {
  if (!unit.columns) {
    return {};
  }
  const std::vector<std::pair<std::string, bool>> yes_or_no{{"yes", true}, {"no", false}};
  const std::vector<std::pair<std::string, Direction>> directions{{"rows", Direction::rows},
                                                                  {"columns", Direction::columns}};
  std::vector<Choice<Tiling>> choices{
      register_tiles(unit, target),
      sharing_work(
          numbered("row_blocks", &Tiling::row_blocks, block_counts(ceil_div(row_count(unit), 4)))),
      sharing_work(
          numbered("column_blocks", &Tiling::column_blocks,
                   block_counts(ceil_div(unit.columns->extent, 2 * lanes_of(unit, target))))),
  };
  constexpr std::int64_t kManyBatches = 32;
  if (unit.batches >= kManyBatches) {
    choices.push_back(sharing_work(numbered("group", &Tiling::group, {1, 4, 16, 64})));
  }
  if (!unit.rows.empty()) {
    choices.push_back(sharing_work(named("outer_blocks", &Tiling::outer_blocks, directions)));
  }
  if (!unit.rows.empty() && decoder_in(unit)) {
    choices.push_back(
        named<Placement>("decode", &Tiling::panel,
                         {{"block", Placement::block}, {"registers", Placement::inlined}}));
  } else if (!unit.rows.empty()) {
    choices.push_back(named("outer_tiles", &Tiling::outer_tiles, directions));
  }
  if (unit.rows.size() > 1) {
    choices.push_back(named("flatten", &Tiling::flatten, yes_or_no));
  }
  if (unit.reduction) {
    add_depth_choices(unit, target, choices);
  }
  const auto feeds_panel = [&](const Stage& feeder) {
    return unit.panel && unit.panel->access.name() == feeder.name;
  };
  if (unit.dots && (unit.dots->converts() || !unit.feeders.empty())) {
    choices.push_back(named<Placement>("feeders", &Tiling::feeders,
                                       {{"whole", Placement::whole}, {"block", Placement::block}}));
  } else if (!unit.feeders.empty() && std::ranges::none_of(unit.feeders, feeds_panel)) {
    choices.push_back(named<Placement>("feeders", &Tiling::feeders,
                                       {{"whole", Placement::whole},
                                        {"block", Placement::block},
                                        {"inline", Placement::inlined}}));
  }
  if (unit.panel && !unit.panel->constant) {
    choices.push_back(named<Placement>(
        "copy_panel", &Tiling::panel,
        {{"yes", Placement::whole}, {"block", Placement::block}, {"no", Placement::inlined}}));
  }
  if (unit.broadcasts && unit.panel->constant && !unit.rows.empty()) {
    choices.push_back(named("prefetch", &Tiling::prefetch, yes_or_no));
  }
  const std::int64_t results = unit.batches * row_count(unit) * unit.columns->extent;
  if (unit.broadcasts && !unit.rows.empty() && 4 * results >= target.instructions.l2_bytes / 4) {
    choices.push_back(named("fetch_tile", &Tiling::fetch_tile, yes_or_no));
  }
  return choices;
}

Geometry::Geometry(const Unit& unit, const Tiling& tiling, const Target& target)
    : terms(tiling.along_depth ? lanes_of(unit, target) : (unit.dots ? unit.dots->terms : 1)),
      lanes(tiling.along_depth ? 1 : lanes_of(unit, target)),
      width(tile_width(unit, tiling.vectors, lanes)),
      packed_width(shares_panel(unit) ? kSharedVectors * lanes : width),
      spans_groups(unit.group && *unit.group < std::min(width, lanes)),
      flat(tiling.flatten || tiling.chunk > 0 || unit.rows.size() < 2),
      lines(flat ? 1 : unit.rows[0].extent),
      line_length(row_count(unit) / lines),
      row_tiles(lines * ceil_div(line_length, tiling.rows)),
      column_tiles(ceil_div(unit.columns->extent, width)),
      row_tiles_per_block(ceil_div(row_tiles, tiling.row_blocks)),
      column_tiles_per_block(ceil_div(column_tiles, tiling.column_blocks)),
      unroll(std::gcd(tiling.unroll, tiling.chunk)) {}

}  // namespace tunefarm
