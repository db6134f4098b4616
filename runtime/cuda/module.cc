#include "runtime/cuda/module.h"

#include <limits>

namespace tunefarm::runtime::cuda {

Owned load_module(const Context& context, const std::string& cubin, const std::string& ptx) {
  Handle module = nullptr;
  if (cubin.empty() || api().cuModuleLoadData(&module, cubin.data()) != 0) {
    check(api().cuModuleLoadData(&module, ptx.c_str()), "loading a kernel");
  }
  return {module, {&context, api().cuModuleUnload}};
}

Handle function_in(Handle module, const std::string& entry, std::int64_t shared_bytes) {
  Handle function = nullptr;
  check(api().cuModuleGetFunction(&function, module, entry.c_str()), "loading a kernel");
  if (shared_bytes > 0) {
    check(api().cuFuncSetAttribute(function, kLaunchSharedBytesAttribute,
                                   static_cast<int>(shared_bytes)),
          "setting shared memory aside");
  }
  return function;
}

Module::Module(const Context& context, const Kernel& kernel)
    : module_(load_module(context, kernel.cubin, kernel.ptx)),
      prepare_(find_entries(context.device(), kernel.prepare)),
      run_(find_entries(context.device(), kernel.run)) {}

std::vector<Module::Entry> Module::find_entries(const Device& device,
                                                const std::vector<Launch>& launches) const {
  std::vector<Entry> entries;
  for (const Launch& launch : launches) {
    if (launch.launch_shared_bytes > device.shared_bytes) {
      throw NoGpu("a kernel needs " + std::to_string(launch.launch_shared_bytes) +
                  " bytes of shared memory, and " + device.name + " has " +
                  std::to_string(device.shared_bytes) + "; compile it here with --target cuda");
    }
    entries.push_back(
        {launch, function_in(module_.get(), launch.entry, launch.launch_shared_bytes)});
  }
  return entries;
}

void Module::enqueue(const std::vector<Entry>& entries, std::span<const Address> slots,
                     std::span<const std::int64_t> sizes, const Launcher& launcher) {
  std::vector<const void*> parameters;
  for (const auto& [launch, function] : entries) {
    parameters.clear();
    for (const std::int64_t slot : launch.slots) {
      parameters.push_back(&slots[slot]);
    }
    for (const std::int64_t& size : sizes) {
      parameters.push_back(&size);
    }
    const std::int64_t blocks = evaluate(launch.blocks, sizes);
    if (blocks > std::numeric_limits<int>::max()) {
      throw std::runtime_error("these sizes need " + std::to_string(blocks) +
                               " blocks, which is more than a launch can have");
    }
    launcher({.function = function,
              .grid = {static_cast<unsigned>(blocks), 1, 1},
              .block = {static_cast<unsigned>(launch.threads), 1, 1},
              .shared_bytes = static_cast<unsigned>(launch.launch_shared_bytes),
              .parameters = const_cast<void**>(parameters.data())});
  }
}

void Module::prepare(std::span<const Address> slots, std::span<const std::int64_t> sizes,
                     const Launcher& launcher) const {
  enqueue(prepare_, slots, sizes, launcher);
}

void Module::run(std::span<const Address> slots, std::span<const std::int64_t> sizes,
                 const Launcher& launcher) const {
  enqueue(run_, slots, sizes, launcher);
}

}  // namespace tunefarm::runtime::cuda
