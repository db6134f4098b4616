#include "compiler/graph/partition.h"

#include <algorithm>

#include "compiler/ir/sizes.h"
#include "support/basics.h"

namespace tunefarm {
namespace {

bool have_same_calls(const Phase& one, const Phase& other) {
  const auto is_same_task = [&](std::size_t ours, std::size_t theirs) {
    return one.tasks[ours].key == other.tasks[theirs].key;
  };
  return std::ranges::equal(one.calls, other.calls, [&](const TaskCall& a, const TaskCall& b) {
    return a.inputs == b.inputs && a.outputs == b.outputs && a.stages == b.stages &&
           std::ranges::equal(a.bands, b.bands, is_same_task);
  });
}

/// The task that the call's bands were cut from, at its usual sizes.
Task whole_of(const Phase& phase, const TaskCall& call) {
  Task whole = phase.tasks[call.bands[0]].task;
  for (const std::size_t band : call.bands) {
    const Ranges ranges = usual_ranges(phase.tasks[band].task.sizes);
    for (Size& size : whole.sizes) {
      if (const auto own = ranges.find(size.name); own != ranges.end()) {
        const auto [low, high] = size.mostly();
        size = {size.name, {std::min(low, own->second.low), std::max(high, own->second.high)}};
      }
    }
  }
  return whole;
}

}  // namespace

void Phase::add(TaskCall call) {
  const bool is_cut = call.bands.size() > 1;
  const double flops_of_each =
      is_cut ? typical_flops(whole_of(*this, call)) / real(std::ssize(call.bands)) : 0;
  for (const std::size_t band : call.bands) {
    tasks[band].uses += 1;
    tasks[band].weight += is_cut ? flops_of_each / typical_flops(tasks[band].task) : 1;
  }
  calls.push_back(std::move(call));
}

std::vector<std::string> Phase::keys() const {
  std::vector<std::string> keys;
  std::ranges::transform(tasks, std::back_inserter(keys), &ExtractedTask::key);
  return keys;
}

bool operator==(const Partition& one, const Partition& other) {
  return have_same_calls(one.on_load, other.on_load) && have_same_calls(one.on_run, other.on_run) &&
         one.aliases == other.aliases && one.rewrites == other.rewrites &&
         one.layouts == other.layouts;
}

std::int64_t weight_bytes(const Phase& phase) {
  std::int64_t bytes = 0;
  for (const TaskCall& call : phase.calls) {
    for (const Input& input : phase.tasks[call.bands[0]].task.inputs) {
      bytes += input.constant ? most_bytes(input, {}) : 0;
    }
  }
  return bytes;
}

}  // namespace tunefarm
