#include "compiler/space/panel_copy.h"

#include <algorithm>

#include "support/basics.h"

namespace tunefarm {
namespace {

/// A prefetch takes what lies next, so that must be what the block needs next.
bool leads_with_chunks(const Unit& unit, const Tiling& tiling, const Geometry& geometry) {
  return !unit.panel->is_shared && tiling.chunk > 0 && tiling.prefetches() &&
         geometry.column_tiles_per_block > 1;
}

/// The column tiles, the steps of the sum, and the columns of a tile.
std::vector<LayoutAxis> walked_axes(const Unit& unit, const Panel& panel, const Tiling& tiling,
                                    const Geometry& geometry) {
  using Part = LayoutAxis::Part;
  const std::vector<Expr>& indices = panel.access.operands();
  const bool is_stored = !panel.decoder || unit.dots;  // Otherwise it is a block for one tile.
  const std::int64_t width = is_stored ? geometry.packed_width : geometry.width;
  const bool has_chunks = tiling.chunk > 0 && !(is_stored && panel.is_shared);
  std::vector<LayoutAxis> walked{{panel.column_index, Part::block, width}};
  for (const SizedAxis& axis : unit.depth) {
    const Expr step = variable(unit.reduction->reduction_axes[axis.position].name);
    const std::size_t index = std::ranges::find(indices, step) - indices.begin();
    if (index < indices.size() && has_chunks && &axis == &unit.depth.back()) {
      walked.insert(walked.begin() + (leads_with_chunks(unit, tiling, geometry) ? 0 : 1),
                    {index, Part::block, tiling.chunk});
      walked.push_back({index, Part::within, tiling.chunk});
    } else if (index < indices.size()) {
      walked.push_back({index});
    }
  }
  walked.push_back({panel.column_index, Part::within, width});
  if (geometry.terms > 1) {
    LayoutAxis& run = walked[walked.size() - 2];
    run = {run.axis, Part::block, geometry.terms};
    walked.push_back({run.axis, Part::within, geometry.terms});
  }
  return walked;
}

/// For a copy whose last axis but one is the original's last, as with attention's keys. A square
/// of vectors is loaded as it lies, and stored with its lanes and its vectors changing places.
void copy_in_squares(StepWriter& writer, const CacheRead& copy, std::int64_t lanes) {
  const std::size_t last = copy.layout.size() - 1;
  CacheRead square{copy.tensor, copy.reader, copy.copy + "_square", copy.layout};
  CacheRead turned{square.copy, copy.reader, copy.copy};
  for (std::size_t axis = 0; axis <= last; ++axis) {
    turned.layout.push_back({axis});
  }
  for (CacheRead* step : {&square, &turned}) {
    std::swap(step->layout[last - 1], step->layout[last]);
    writer.take(*step);
  }
  const Halves depth = writer.split(axis_of(turned, last - 1), lanes, Tail::mask);
  const Halves columns = writer.split(axis_of(turned, last), lanes, Tail::peel);
  writer.reorder(columns.outer + depth.outer + depth.inner + columns.inner);
  writer.bind(depth.inner, LoopKind::unrolled);
  writer.bind(columns.inner, LoopKind::vectorized);
  writer.take(ComputeAt{square.copy, depth.outer[0]});
  writer.bind(writer.split(axis_of(square, last - 1), lanes, Tail::peel).inner, LoopKind::unrolled);
  writer.bind(writer.split(axis_of(square, last), lanes, Tail::mask).inner, LoopKind::vectorized);
}

/// Packs what a panel is decoded from, in the order that tiles take it.
void pack_codes(StepWriter& writer, const Unit& unit, const std::string& reader,
                const Tiling& tiling, const Geometry& geometry) {
  const std::int64_t width = geometry.packed_width;
  using Part = LayoutAxis::Part;
  const Stage& sum = *unit.reduction;
  writer.take(Inline{unit.panel->access.name()});
  for (const Expr& access : unit.panel->decoder->reads) {
    const std::vector<Expr>& indices = access.operands();
    const std::size_t column =
        std::ranges::find(indices, variable(sum.axes[unit.columns->position].name)) -
        indices.begin();
    if (column == indices.size()) {
      continue;
    }
    CacheRead copy{access.name(), reader, access.name() + "_" + panel_name(unit)};
    for (std::size_t index = 0; index < indices.size(); ++index) {
      copy.layout.push_back(index == column ? LayoutAxis{index, Part::block, width}
                                            : LayoutAxis{index});
    }
    std::ranges::stable_sort(copy.layout, {}, [&](const LayoutAxis& part) -> std::ptrdiff_t {
      const auto step = std::ranges::find_if(unit.depth, [&](const SizedAxis& axis) {
        return uses_variable(indices[part.axis], sum.reduction_axes[axis.position].name);
      });
      return part.axis == column ? -1 : (step == unit.depth.end() ? -2 : step - unit.depth.begin());
    });
    if (LayoutAxis& run = copy.layout.back(); run.axis != column &&
                                              leads_with_chunks(unit, tiling, geometry) &&
                                              access == unit.panel->decoder->reads[0]) {
      run = {run.axis, Part::within, tiling.chunk / unit.panel->decoder->codes_in_byte};
      copy.layout.insert(copy.layout.begin(), {run.axis, Part::block, run.block});
    }
    copy.layout.push_back({column, Part::within, width});
    writer.take(Pack{copy});
  }
}

void decode_in_blocks(StepWriter& writer, const Unit& unit, const CacheRead& copy,
                      const Tiling& tiling, const Geometry& geometry) {
  const std::size_t last = copy.layout.size() - 1;
  writer.take(copy);
  pack_codes(writer, unit, copy.copy, tiling, geometry);
  const Halves steps =
      writer.split(axis_of(copy, last - 1), unit.panel->decoder->codes_in_byte, Tail::peel);
  const Halves vectors = writer.split(axis_of(copy, last), geometry.lanes, Tail::mask);
  writer.bind(steps.inner + vectors.outer, LoopKind::unrolled);
  writer.bind(vectors.inner, LoopKind::vectorized);
}

/// Packs bytes as they are, and adds the wider copy of them that dot products take.
void widen_for_dots(StepWriter& writer, const Unit& unit, CacheRead bytes,
                    const Geometry& geometry) {
  const std::size_t last = bytes.layout.size() - 1;
  const CacheRead wide{
      stored_panel_name(unit), bytes.reader, bytes.copy, {}, unit.dots->panel_type};
  bytes.copy = wide.tensor;
  writer.take(Pack{bytes});
  writer.take(wide);
  const Loops step = writer.fuse({axis_of(wide, last - 1), axis_of(wide, last)}, "step");
  const Halves steps = writer.split(axis_of(wide, last - 2), geometry.unroll, Tail::peel);
  const Halves vectors = writer.split(step[0], geometry.lanes * geometry.terms, Tail::mask);
  writer.bind(steps.inner + vectors.outer, LoopKind::unrolled);
  writer.bind(vectors.inner, LoopKind::vectorized);
}

}  // namespace

std::string panel_name(const Unit& unit) {
  return unit.reduction->name + "_panel";
}

std::string stored_panel_name(const Unit& unit) {
  const std::optional<Decoder>& decoder = unit.panel->decoder;
  return (decoder ? decoder->reads[0].name() + "_" : "") + panel_name(unit);
}

void write_panel_copy(StepWriter& writer, const Unit& unit, const Tiling& tiling,
                      const Geometry& geometry) {
  const Panel& panel = *unit.panel;
  const std::size_t rank = panel.access.operands().size();
  const std::vector<LayoutAxis> walked = walked_axes(unit, panel, tiling, geometry);
  CacheRead copy{panel.access.name(), unit.reduction->name, panel_name(unit)};
  for (std::size_t index = 0; index < rank; ++index) {
    if (std::ranges::count(walked, index, &LayoutAxis::axis) == 0) {
      copy.layout.push_back({index});
    }
  }
  Loops shared;  // The axes outside the column tiles, and those.
  while (shared.size() <= copy.layout.size()) {
    shared.push_back(axis_of(copy, shared.size()));
  }
  copy.layout.insert(copy.layout.end(), walked.begin(), walked.end());
  const std::string innermost = axis_of(copy, copy.layout.size() - 1);

  if (panel.decoder && unit.dots) {
    return widen_for_dots(writer, unit, copy, geometry);
  }
  if (panel.decoder) {
    return tiling.panel == Placement::block
               ? decode_in_blocks(writer, unit, copy, tiling, geometry)
               : pack_codes(writer, unit, copy.reader, tiling, geometry);
  }
  if (unit.dots && unit.dots->panel_type != panel.access.type()) {
    copy.type = unit.dots->panel_type;
  }
  if (panel.constant) {
    writer.take(Pack{copy});
    writer.bind({shared.back()}, LoopKind::parallel);
  } else {
    if (!panel.contiguous && walked.size() > 2 && walked.end()[-2].axis == rank - 1) {
      copy_in_squares(writer, copy, geometry.lanes);
    } else {
      writer.take(copy);
    }
    if (tiling.panel == Placement::whole) {
      writer.bind(writer.fuse(shared, "tiles"), LoopKind::parallel);
    }
  }
  if (unit.dots) {
    writer.bind({innermost}, LoopKind::vectorized);
  } else if (panel.contiguous && geometry.terms == 1) {
    writer.bind(writer.split(innermost, geometry.lanes, Tail::mask).inner, LoopKind::vectorized);
  }
}

}  // namespace tunefarm
