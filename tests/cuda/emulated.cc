#include "tests/cuda/emulated.h"

#include <algorithm>
#include <cstdlib>

#include "measure/inputs.h"
#include "runtime/cuda/module.h"

namespace tunefarm {

namespace cuda = runtime::cuda;

const cuda::Context& test_gpu() {
  ::setenv(cuda::kDriverVariable, EMULATOR, 0);
  static const cuda::Context context(cuda::device(0));
  static const cuda::Context::Scope current(context);
  return context;
}

void run_on_gpu(const cuda::Kernel& kernel, const Task& task,
                const std::vector<std::int64_t>& sizes,
                const std::vector<measure::Buffer>& tensors) {
  const cuda::Module module(test_gpu(), kernel);
  std::vector<cuda::DeviceMemory> memories;
  for (const measure::Buffer& tensor : tensors) {
    cuda::upload(memories.emplace_back(test_gpu(), tensor.size()).address(), tensor.data(),
                 tensor.size(), nullptr);
  }
  memories.emplace_back(test_gpu(), kernel.prepared_bytes);
  memories.emplace_back(test_gpu(), evaluate(kernel.workspace_bytes, sizes));
  std::vector<cuda::Address> slots;
  std::ranges::transform(memories, std::back_inserter(slots), &cuda::DeviceMemory::address);
  module.prepare(slots, sizes, cuda::on_stream(nullptr));
  memories.back().fill(0xff, nullptr);
  module.run(slots, sizes, cuda::on_stream(nullptr));
  for (std::size_t i = task.inputs.size(); i < tensors.size(); ++i) {
    cuda::download(tensors[i].data(), slots[i], tensors[i].size(), nullptr);
  }
  cuda::wait_for(nullptr);
}

std::vector<measure::Buffer> seeded_tensors(const Task& task) {
  std::vector<measure::Buffer> tensors = measure::seeded_inputs(task);
  for (const std::string& output : task.outputs) {
    tensors.emplace_back(most_bytes(find_stage(task, output)->tensor(), ranges_of(task.sizes)))
        .poison();
  }
  return tensors;
}

}  // namespace tunefarm
