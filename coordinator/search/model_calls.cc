#include "coordinator/search/model_calls.h"

#include "compiler/graph/memory_plan.h"

namespace tunefarm::coordinator {

ModelCalls calls_of(const Partition& partition) {
  const Phase& run = partition.on_run;
  std::map<std::string, std::int64_t> numbers;  // Of the tensors that calls write.
  std::vector<Lifetime> lifetimes;
  ModelCalls model;
  for (const TaskCall& call : run.calls) {
    const std::size_t step = model.calls.size();
    std::vector<std::int64_t>& buffers =
        model.calls.emplace_back(ModelCalls::Call{call.bands[0]}).offsets;
    for (const std::string& input : call.inputs) {
      const auto alias = partition.aliases.find(input);
      const auto written = numbers.find(alias == partition.aliases.end() ? input : alias->second);
      buffers.push_back(written == numbers.end() ? ModelCalls::kSeeded : written->second);
      if (written != numbers.end()) {
        lifetimes[written->second].last = step;
      }
    }
    const Task& task = run.tasks[call.bands[0]].task;
    for (std::size_t i = 0; i < call.outputs.size(); ++i) {
      buffers.push_back(numbers[call.outputs[i]] = std::ssize(lifetimes));
      lifetimes.push_back({most_bytes(*find_tensor(task, task.outputs[i]), {}), step, step});
    }
  }
  const MemoryPlan memory = plan_memory(lifetimes);
  model.arena_bytes = memory.bytes;
  for (ModelCalls::Call& call : model.calls) {
    for (std::int64_t& buffer : call.offsets) {
      buffer = buffer == ModelCalls::kSeeded ? buffer : memory.offsets[buffer];
    }
  }
  return model;
}

}  // namespace tunefarm::coordinator
