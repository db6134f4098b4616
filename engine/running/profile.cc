#include "engine/running/profile.h"

#include "compiler/graph/extract.h"
#include "compiler/ir/codes.h"
#include "compiler/ir/sizes.h"
#include "compiler/ir/target.h"
#include "compiler/ir/text.h"
#include "measure/peak.h"

namespace tunefarm::engine {
namespace {

/// What one call of a task must touch.
struct Traffic {
  std::int64_t weights = 0;
  std::int64_t activations = 0;
};

Traffic traffic_of(const Task& task) {
  const Ranges sizes = ranges_of(task.sizes);
  Traffic traffic;
  std::int64_t points = 0;
  for (const Stage& stage : task.stages) {
    points = std::max(points, most_points(stage.all_axes(), sizes));
  }
  for (const Input& input : task.inputs) {  // Little of an embedding's table is read.
    (input.constant ? traffic.weights : traffic.activations) +=
        std::min(most_bytes(input, sizes), points * bytes_of(input.type));
  }
  for (const std::string& output : task.outputs) {
    traffic.activations += most_bytes(*find_tensor(task, output), sizes);
  }
  return traffic;
}

/// With the sizes that it ran at in place of their names, which are not the model's.
std::string summary_as_run(Task task) {
  Bindings values;
  for (const Size& size : std::exchange(task.sizes, {})) {
    values.emplace(size.name, size.range.low);
  }
  return summary_of(task, values);
}

/// All the calls of one task.
struct Calls {
  Task task;  ///< At the sizes of the run.
  std::vector<Seconds> times = {};
};

std::map<std::string, Calls> record_calls(const Session& session, std::int64_t runs) {
  std::map<std::string, Calls> by_key;
  for (std::int64_t run = 0; run < runs; ++run) {
    session.profile([&](const TunefarmTaskTime& call) {
      const auto [entry, is_new] = by_key.try_emplace(call.key);
      if (is_new) {
        entry->second.task =
            at_sizes(parse_task(call.text), {call.sizes, call.sizes + call.size_count});
      }
      entry->second.times.emplace_back(call.seconds);
    });
  }
  return by_key;
}

}  // namespace

std::vector<TaskProfile> profile(const Session& session, std::int64_t runs) {
  const std::map<std::string, Calls> by_key = record_calls(session, runs);
  std::int64_t all_weights = 0;
  for (const auto& [key, calls] : by_key) {
    all_weights += traffic_of(calls.task).weights * std::ssize(calls.times) / runs;
  }
  const int threads = session.executable().threads();
  const double peak = 1e9 * threads * measure::peak_gflops(native_instruction_set().level);
  measure::Bandwidth bandwidth(threads);
  std::vector<TaskProfile> all;
  for (const auto& [key, calls] : by_key) {
    const Task& task = calls.task;
    const auto [weights, activations] = traffic_of(task);
    const Seconds time = median(calls.times);
    const Seconds computing(peak > 0 ? flops_of(task) / (real(terms_at_once(task)) * peak) : 0);
    const Seconds reading = bandwidth.time_to_read(weights, all_weights) +
                            bandwidth.time_to_read(activations, activations);
    all.push_back({.key = key,
                   .summary = summary_as_run(task),
                   .uses = std::ssize(calls.times) / runs,
                   .time = time,
                   .flops = flops_of(task),
                   .bytes = weights + activations,
                   .is_compute_bound = computing > reading,
                   .roofline_share = std::max(computing, reading) / time});
  }
  std::ranges::sort(all, std::greater(), &TaskProfile::total_time);
  return all;
}

}  // namespace tunefarm::engine
