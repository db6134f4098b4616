#include "compiler/graph/bands.h"

#include <algorithm>
#include <cmath>

#include "compiler/ir/contraction.h"

namespace tunefarm {
namespace {

/// Below this, sizes differ in their tails and little else.
constexpr std::int64_t kSmall = 4;

/// A size is cut only if the work grows at least this much across its range.
constexpr double kWorthCutting = 6;

bool is_product(const Stage& stage) {
  return sums_products(stage) && stage.body[0] != stage.body[1];
}

std::int64_t low_end(Range range) {
  return std::clamp(kSmall, range.low, range.high);
}

/// How much the work grows across the range of one size.
double growth(const Task& task, std::size_t size) {
  Task small = task;
  const Size& all = task.sizes[size];
  small.sizes[size] = all.within({all.range.low, low_end(all.mostly())});
  return flops_of(task) / flops_of(small);
}

/// Cuts a size near its geometric middle, at a round number: 8, 12, 16, 24, 32 and so on.
std::vector<Task> halve(const Task& task, std::size_t size) {
  if (!(growth(task, size) >= kWorthCutting)) {
    return {task};
  }
  const Size& all = task.sizes[size];
  const Range range = all.mostly();
  const double middle =
      std::sqrt(static_cast<double>(low_end(range)) * static_cast<double>(range.high));
  const double step = std::exp2(std::floor(std::log2(middle)) - 1);
  const std::int64_t cut = std::clamp<std::int64_t>(std::llround(std::round(middle / step) * step),
                                                    range.low, range.high - 1);
  std::vector<Task> halves(2, task);
  halves[0].sizes[size] = all.within({all.range.low, cut});
  halves[1].sizes[size] = all.within({cut + 1, all.range.high});
  return halves;
}

/// Halves each band at whichever of `sizes` changes its work most.
std::vector<Task> halve_all(const std::vector<Task>& bands, const std::vector<std::size_t>& sizes) {
  if (sizes.empty()) {
    return bands;
  }
  std::vector<Task> halves;
  for (const Task& band : bands) {
    const std::size_t widest =
        std::ranges::max(sizes, {}, [&](std::size_t i) { return growth(band, i); });
    std::ranges::move(halve(band, widest), std::back_inserter(halves));
  }
  return halves;
}

}  // namespace

std::vector<Task> split_into_bands(const Task& task, const std::string& stepping) {
  if (std::ranges::none_of(task.stages, is_product)) {
    return {task};
  }
  if (const auto size = std::ranges::find(task.sizes, stepping, &Size::name);
      size != task.sizes.end() && size->range.low == 1 && size->range.high > 1) {
    std::vector<Task> bands;
    for (const Range part : {Range{1, 1}, Range{2, size->range.high}}) {
      Task own = task;
      own.sizes[size - task.sizes.begin()] = size->within(part);
      std::ranges::move(split_into_bands(own), std::back_inserter(bands));
    }
    return bands;
  }
  std::vector<std::size_t> of_result;
  std::vector<std::size_t> of_depth;
  for (std::size_t i = 0; i < task.sizes.size(); ++i) {
    const auto uses = [&](const Axis& axis) {
      return uses_variable(axis.extent, task.sizes[i].name);
    };
    (std::ranges::any_of(task.stages.back().axes, uses) ? of_result : of_depth).push_back(i);
  }
  return halve_all(halve_all(halve_all({task}, of_result), of_result), of_depth);
}

}  // namespace tunefarm
