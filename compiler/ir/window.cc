#include "compiler/ir/window.h"

#include <algorithm>

#include "compiler/ir/affine.h"
#include "compiler/ir/contraction.h"
#include "compiler/ir/sizes.h"

namespace tunefarm {
namespace {

/// With that factor as the image.
std::optional<SlidingWindow> sliding_over(const Task& task, const Stage& stage, std::size_t side) {
  const Ranges ranges = ranges_of(task.sizes, stage);
  SlidingWindow found{simplify(stage.body[side], ranges), simplify(stage.body[1 - side], ranges)};
  found.channels = stage.reduction_axes;
  std::size_t sides = 0;
  for (const Axis& axis : stage.axes) {
    const auto slides_along = [&](const Axis& taps) {
      const Bindings joined{{axis.name, variable(axis.name) + variable(taps.name)}, {taps.name, 0}};
      return taps.extent == SlidingWindow::kSide && uses_variable(found.image, taps.name) &&
             simplify(substitute(found.image, joined), ranges) == found.image;
    };
    const auto taps = std::ranges::find_if(found.channels, slides_along);
    if (uses_variable(found.filter, axis.name)) {
      if (uses_variable(found.image, axis.name)) {
        return std::nullopt;
      }
      found.filters.push_back(axis);
    } else if (taps != found.channels.end() && sides < 2) {
      found.pixels.at(sides) = axis;
      found.window.at(sides++) = *taps;
      found.channels.erase(taps);
    } else {
      found.batch.push_back(axis);
    }
  }
  return sides == 2 ? std::optional(found) : std::nullopt;
}

}  // namespace

std::optional<SlidingWindow> sliding_window_of(const Task& task, const Stage& stage) {
  if (std::ranges::count(stage.reduction_axes, Expr(SlidingWindow::kSide), &Axis::extent) < 2 ||
      !sums_products(stage) || stage.body.type() != Type::float32) {
    return std::nullopt;
  }
  const std::optional<SlidingWindow> found = sliding_over(task, stage, 0);
  return found ? found : sliding_over(task, stage, 1);
}

bool suits_winograd(const Task& task, const Stage& stage) {
  const std::optional<SlidingWindow> sliding = sliding_window_of(task, stage);
  const auto is_wide = [&](const std::vector<Axis>& axes) {
    return most_points(axes, typical_ranges(task)) >= 16;
  };
  return sliding && is_wide(sliding->channels) && is_wide(sliding->filters);
}

}  // namespace tunefarm
