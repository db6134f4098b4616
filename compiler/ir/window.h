#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "compiler/ir/task.h"

namespace tunefarm {

/// A float32 sum of products in which a 3 x 3 window slides over an image, one pixel at a time.
struct SlidingWindow {
  static constexpr std::int64_t kSide = 3;

  Expr image;
  Expr filter;
  std::array<Axis, 2> pixels = {};  ///< The result's two axes that it slides along.
  std::array<Axis, 2> window = {};
  std::vector<Axis> batch = {};     ///< The result's other axes: those that the filter lacks,
  std::vector<Axis> filters = {};   ///< and those that the image lacks.
  std::vector<Axis> channels = {};  ///< The rest of the sum.
};

std::optional<SlidingWindow> sliding_window_of(const Task& task, const Stage& stage);

/// Whether it is one with so many channels and filters that Winograd's transforms cost less than
/// they save.
bool suits_winograd(const Task& task, const Stage& stage);

}  // namespace tunefarm
