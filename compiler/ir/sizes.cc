#include "compiler/ir/sizes.h"

#include <algorithm>
#include <cmath>

#include "support/basics.h"

namespace tunefarm {
namespace {

/// The values `share` of the way through each range, on a logarithmic scale. The very smallest of a
/// wide range are left out: there, a kernel's time is all overhead.
SizeValues part_way(const Task& task, double share) {
  SizeValues values;
  for (const Size& size : task.sizes) {
    const Range range = size.mostly();
    constexpr std::int64_t kWidest = 32;
    const auto low =
        static_cast<double>(std::max({range.low, range.high / kWidest, std::int64_t{1}}));
    const double value = low * std::pow(static_cast<double>(range.high) / low, share);
    values.push_back(std::clamp<std::int64_t>(std::llround(value), range.low, range.high));
  }
  return values;
}

/// Whether its largest sizes take so long that they would eat a budget.
bool is_heavy(const Task& task) {
  constexpr double kMostLightFlops = 4e9;
  return flops_of(task) > kMostLightFlops;
}

void add_new(std::vector<SizeValues>& points, SizeValues point) {
  if (!contains(points, point)) {
    points.push_back(std::move(point));
  }
}

}  // namespace

Task at_sizes(Task task, const SizeValues& values) {
  for (std::size_t i = 0; i < task.sizes.size(); ++i) {
    task.sizes[i] = {task.sizes[i].name, {values.at(i), values.at(i)}};
  }
  return task;
}

SizeValues typical_sizes(const Task& task) {
  return part_way(task, 0.5);
}

Ranges typical_ranges(const Task& task) {
  return ranges_of(at_sizes({task.sizes, {}, {}, {}}, typical_sizes(task)).sizes);
}

std::vector<SizeValues> timing_sizes(const Task& task) {
  std::vector<SizeValues> points{typical_sizes(task)};
  for (const double share : {0.2, 0.8}) {
    add_new(points, is_heavy(task) ? points[0] : part_way(task, share));
  }
  return points;
}

std::vector<SizeValues> checking_sizes(const Task& task) {
  // Steps of one meet each count of rows in a tile, and steps of seven each count of vectors.
  constexpr std::int64_t kMostRows = 16;
  constexpr std::int64_t kMostColumns = 128;
  SizeValues least;
  for (const Size& size : task.sizes) {
    least.push_back(size.range.low);
  }
  std::vector<SizeValues> points{least};
  for (std::size_t i = 0; i < least.size(); ++i) {
    SizeValues point = is_heavy(task) ? least : part_way(task, 1);
    const Size& size = task.sizes[i];
    point[i] = size.mostly().high;
    add_new(points, std::move(point));
    point = least;
    point[i] = std::min(size.mostly().high + kMostRows + 1, size.range.high);
    if (point[i] > size.mostly().high) {
      add_new(points, std::move(point));
    }
  }
  for (std::int64_t step = 1; step <= kMostColumns; step += step < kMostRows ? 1 : 7) {
    for (std::size_t i = 0; i < least.size(); ++i) {
      SizeValues point = least;
      point[i] = std::min(least[i] + step, task.sizes[i].range.high);
      add_new(points, std::move(point));
    }
  }
  return points;
}

double typical_flops(const Task& task) {
  return flops_of(at_sizes(task, typical_sizes(task)));
}

}  // namespace tunefarm
