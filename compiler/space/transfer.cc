#include "compiler/space/transfer.h"

#include <algorithm>
#include <utility>

#include "compiler/space/space.h"

namespace tunefarm {
namespace {

Point with_work_shared_out(const Space& space, Point point) {
  constexpr double kClearGain = 0.9;
  for (Point before; std::exchange(before, point) != point;) {
    double to_beat = kClearGain * space.cycles(before);
    for (std::size_t i = 0; i < before.size(); ++i) {
      const Sketch::Decision& choice = space.decisions()[i].choice;
      Point changed = before;
      for (changed[i] = 0; choice.shares_work && changed[i] < choice.labels.size(); ++changed[i]) {
        if (const double cycles = space.cycles(changed); cycles < to_beat) {
          to_beat = cycles;
          point = changed;
        }
      }
    }
  }
  return point;
}

}  // namespace

Schedule transferred(const std::string& decisions, const Task& task, const Target& target) {
  const std::vector<Space> spaces = spaces_for(task, target);
  const Space& space = *std::ranges::max_element(
      spaces, {}, [&](const Space& one) { return one.likeness(decisions); });
  return space.schedule(
      with_work_shared_out(space, space.overlaid(space.ranked().front(), decisions)));
}

}  // namespace tunefarm
