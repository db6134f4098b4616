#pragma once

#include <string>

#include "compiler/space/step_writer.h"
#include "compiler/space/tiling.h"

namespace tunefarm {

/// The name of the copy.
std::string panel_name(const Unit& unit);

/// What each run reads from memory: that, or the codes that it is decoded from.
std::string stored_panel_name(const Unit& unit);

/// The steps that lay `unit`'s panel out in the order that a tile reads it.
void write_panel_copy(StepWriter& writer, const Unit& unit, const Tiling& tiling,
                      const Geometry& geometry);

}  // namespace tunefarm
