#include "measure/inspection.h"

#include "compiler/ir/sizes.h"
#include "measure/bench.h"
#include "measure/inputs.h"
#include "support/text.h"

namespace tunefarm::measure {
namespace {

/// About 3 ms of the interpreter's time, and 10 ms of the kernel's.
constexpr std::int64_t kGlanceTerms = 30'000;
constexpr double kQuickFlops = 5e8;
constexpr std::int64_t kQuickBytes = 8 << 20;

bool is_quick(const Task& task) {
  const auto is_small = [&](const Tensor& tensor) {
    return most_bytes(tensor, ranges_of(task.sizes)) < kQuickBytes;
  };
  return flops_of(task) < kQuickFlops &&
         std::ranges::all_of(task.stages, is_small, &Stage::tensor) &&
         std::ranges::all_of(
             task.inputs, [&](const Input& input) { return input.constant || is_small(input); });
}

/// The smallest, then one with other tails, then the typical and the largest.
std::vector<SizeValues> sizes_to_inspect(const Task& task) {
  constexpr std::int64_t kPastATile = 19;
  SizeValues least;
  SizeValues ragged;
  SizeValues most;
  for (const Size& size : task.sizes) {
    const Range range = size.range;
    least.push_back(range.low);
    ragged.push_back(std::min(range.low + kPastATile, range.high));
    most.push_back(size.mostly().high);
  }
  std::vector<SizeValues> points{least};
  for (const SizeValues& sizes : {ragged, typical_sizes(task), most}) {
    if (!contains(points, sizes) && is_quick(at_sizes(task, sizes))) {
      points.push_back(sizes);
    }
  }
  return points;
}

}  // namespace

void inspect(const Task& task, const std::string& artifact, Machine& machine) {
  const std::vector<Buffer> constants = seeded_inputs(task, &Input::constant);
  std::ranges::for_each(constants, &Buffer::seal);
  const std::vector<SizeValues> points = sizes_to_inspect(task);
  std::unique_ptr<LoadedKernel> kernel;
  for (const SizeValues& sizes : points) {
    try {
      Bench bench(at_sizes(task, sizes), constants, machine, kGlanceTerms / std::ssize(points),
                  Oracle::Look::glance);
      if (kernel) {
        bench.check(*kernel);
      } else {
        kernel = bench.load(artifact);
      }
    } catch (const WrongOutput& error) {
      throw sizes.empty() ? error
                          : WrongOutput("at the sizes {}, {}", bracketed(sizes), error.what());
    }
  }
}

}  // namespace tunefarm::measure
