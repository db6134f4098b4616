#include "compiler/graph/bands.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

namespace tunefarm {
namespace {

constexpr int kRounds = 2;

/// Below this, sizes differ in their tails and little else.
constexpr std::int64_t kSmall = 4;

/// A size is cut only if the work grows at least this much across its range.
constexpr double kWorthCutting = 6;

bool is_product(const Stage& stage) {
  return stage.reduces() && stage.body.op() == Op::mul && stage.body[0] != stage.body[1];
}

std::int64_t low_end(Range range) {
  return std::clamp(kSmall, range.low, range.high);
}

/// Cuts the size that changes the work most, at a power of two near its geometric middle.
std::vector<Task> halve(const Task& task) {
  std::size_t widest = 0;
  double most_growth = 0;
  for (std::size_t i = 0; i < task.sizes.size(); ++i) {
    Task small = task;
    small.sizes[i].range.high = low_end(task.sizes[i].range);
    if (const double growth = flops_of(task) / flops_of(small); growth > most_growth) {
      most_growth = growth;
      widest = i;
    }
  }
  if (most_growth < kWorthCutting) {
    return {task};
  }
  const Range range = task.sizes[widest].range;
  const double middle =
      std::sqrt(2 * static_cast<double>(low_end(range)) * static_cast<double>(range.high));
  const auto power = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(middle)));
  const std::int64_t cut = std::clamp(power, range.low, range.high - 1);
  std::vector<Task> halves(2, task);
  halves[0].sizes[widest].range.high = cut;
  halves[1].sizes[widest].range.low = cut + 1;
  return halves;
}

}  // namespace

std::vector<Task> split_into_bands(const Task& task) {
  std::vector<Task> bands{task};
  for (int round = 0; round < kRounds && std::ranges::any_of(task.stages, is_product); ++round) {
    for (const Task& band : std::exchange(bands, {})) {
      std::ranges::move(halve(band), std::back_inserter(bands));
    }
  }
  return bands;
}

}  // namespace tunefarm
