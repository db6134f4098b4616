#include "compiler/space/sketch.h"

#include <memory>

namespace tunefarm {

Sketches sketches_for(const Task& task, const Target& target) {
  if (std::optional<Sketches> rows = row_sketch(task, target)) {
    return std::move(*rows);
  }
  Anatomy anatomy = dissect(task);
  Sketches sketches{std::move(anatomy.prelude), {}};
  for (Unit& found : anatomy.units) {
    const auto unit = std::make_shared<const Unit>(std::move(found));
    sketches.parts.push_back(
        {unit->root.name, tiling_choices(*unit, target),
         [=](const Tiling& tiling) { return tiling_steps(*unit, tiling, target); },
         [=](const Tiling& tiling) { return tiling_cycles(*unit, tiling, target); }});
  }
  return sketches;
}

}  // namespace tunefarm
