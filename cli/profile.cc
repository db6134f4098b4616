#include "cli/profile.h"

#include "cli/output.h"
#include "compiler/graph/extract.h"
#include "compiler/ir/sizes.h"
#include "compiler/ir/target.h"
#include "compiler/ir/text.h"
#include "measure/peak.h"

namespace tunefarm::cli {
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

}  // namespace

void Profile::add(const TunefarmTaskTime& call) {
  auto entry = entries_.find(std::string_view(call.key));
  if (entry == entries_.end()) {
    entry = entries_
                .emplace(call.key, Entry{at_sizes(parse_task(call.text),
                                                  {call.sizes, call.sizes + call.size_count})})
                .first;
  }
  entry->second.times.emplace_back(call.seconds);
}

Json Profile::tasks(std::int64_t runs, int threads) const {
  std::int64_t all_weights = 0;
  for (const auto& [key, entry] : entries_) {
    all_weights += traffic_of(entry.task).weights * std::ssize(entry.times) / runs;
  }
  const double peak = 1e9 * threads * measure::peak_gflops(native_instruction_set().level);
  measure::Bandwidth bandwidth(threads);
  Json all = Json::array();
  for (const auto& [key, entry] : entries_) {
    const Task& task = entry.task;
    const auto [weights, activations] = traffic_of(task);
    const Seconds time = median(entry.times);
    const double terms_at_once = uses_bfloat16(task) ? 2 : 1;
    const Seconds computing(peak > 0 ? flops_of(task) / (terms_at_once * peak) : 0);
    const Seconds reading = bandwidth.time_to_read(weights, all_weights) +
                            bandwidth.time_to_read(activations, activations);
    const std::int64_t uses = std::ssize(entry.times) / runs;
    all.push_back({{"key", key},
                   {"summary", summary_as_run(task)},
                   {"uses", uses},
                   {"ms", Milliseconds(time).count()},
                   {"total_ms", Milliseconds(uses * time).count()},
                   {"flops", flops_of(task)},
                   {"bytes", weights + activations},
                   {"bound", computing > reading ? "compute" : "memory"},
                   {"roofline_share", std::max(computing, reading) / time}});
  }
  std::sort(all.begin(), all.end(),
            [](const Json& a, const Json& b) { return a["total_ms"] > b["total_ms"]; });
  return all;
}

void Profile::print(const Json& tasks) {
  double total = 0;
  for (const Json& task : tasks) {
    total += task["total_ms"].get<double>();
  }
  Table table({"key", "uses", "share", "ms", "GFLOP/s", "of roofline", "task"}, 1);
  for (const Json& task : tasks) {
    const double ms = task["ms"];
    table.add({short_key(task["key"]), task["uses"].dump(),
               fmt::format("{:.1f}%", 100 * task["total_ms"].get<double>() / total),
               time_text(Milliseconds(ms)),
               fmt::format("{:.1f}", task["flops"].get<double>() / ms / 1e6),
               fmt::format("{:.0f}% {:7}", 100 * task["roofline_share"].get<double>(),
                           task["bound"].get<std::string>()),
               task["summary"]});
  }
  table.print();
  print_line(fmt::format("the tasks add up to {} ms", time_text(Milliseconds(total))));
}

}  // namespace tunefarm::cli
