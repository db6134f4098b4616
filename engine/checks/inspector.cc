#include "engine/checks/inspector.h"

#include "compiler/ir/sizes.h"
#include "compiler/ir/text.h"
#include "engine/site/gpus.h"
#include "support/host.h"
#include "support/text.h"

namespace tunefarm::engine {
namespace {

/// At its smallest sizes, with all that its kernel sets aside.
std::int64_t bytes_to_run(const Task& smallest, const Kernel& kernel) {
  std::int64_t bytes =
      kernel.prepared_bytes + range_of(kernel.workspace_bytes, ranges_of(smallest.sizes)).high;
  for (const Tensor& buffer : kernel.buffers) {
    bytes += most_bytes(buffer, ranges_of(smallest.sizes));
  }
  return bytes;
}

}  // namespace

wire::Result Inspector::run(const Draft& draft) {
  constexpr double kMostEmulatedFlops = 1e7;
  constexpr double kWorthAllCores = 1e10;
  constexpr double kSlowestFlopsPerSecond = 1e8;
  const std::optional<Role::Gpu> gpu = device_for(target_);
  SizeValues least;
  for (const Size& size : draft.task.sizes) {
    least.push_back(size.range.low);
  }
  const Task smallest = at_sizes(draft.task, least);
  const double flops = flops_of(smallest);
  const std::int64_t bytes = bytes_to_run(smallest, draft.kernel);
  if (gpu && is_emulator(local_gpu_name()) &&
      flops_of(draft.task) + real(bytes) > kMostEmulatedFlops) {
    throw Error("the emulator would take too long");
  }
  static const std::int64_t memory = host::spare_memory() / 4 * 3;
  if (bytes > memory) {
    throw Error("this machine has too little memory");
  }
  std::unique_lock alone(one_big_task_, std::defer_lock);
  if (gpu || bytes > memory / 2 / host::cores()) {
    alone.lock();
  }
  wire::Item item;
  item.set_setup_seconds(60);
  item.set_timeout_seconds(60 + (flops + real(bytes)) / kSlowestFlopsPerSecond);
  wire::Inspection& order = *item.mutable_inspection();
  order.set_task(to_text(draft.task));
  order.set_target(on_at_most(flops > kWorthAllCores ? host::cores() : 2, target_));
  order.set_artifact(draft.artifact());
  std::unique_lock lock(mutex_);
  Child& child = children_
                     .try_emplace(std::this_thread::get_id(),
                                  Command{.program = programs_ / "tunefarm-measure",
                                          .memory_limit = gpu ? 0 : memory},
                                  wire::CRASHED, gpu)
                     .first->second;
  lock.unlock();
  return performed(child, item, stop_);
}

Inspector::Finding Inspector::inspect(const Draft& draft) {
  const std::string subject = to_text(draft.task) + draft.code;
  if (notebook_.find(subject)) {
    return {};
  }
  wire::Result result;
  try {
    result = run(draft);
  } catch (const StoppedError&) {
    throw;
  } catch (const Error& error) {
    return {Finding::Kind::unknown, split_text(error.what(), "\n").at(0)};
  }
  if (result.outcome() == wire::OK) {
    notebook_.add(subject, "right");
    return {};
  }
  const bool is_its_fault = !result.in_setup() && !result.was_killed() &&
                            (result.outcome() == wire::WRONG || result.outcome() == wire::CRASHED);
  return {is_its_fault ? Finding::Kind::wrong : Finding::Kind::unknown, result.reason()};
}

}  // namespace tunefarm::engine
