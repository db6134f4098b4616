#pragma once

#include <string>
#include <vector>

#include "compiler/ir/task.h"
#include "measure/buffer.h"
#include "runtime/cuda/handles.h"
#include "runtime/cuda/kernel.h"

namespace tunefarm {

/// The emulator's GPU, unless TUNEFARM_CUDA_DRIVER names another driver. It stays current.
const runtime::cuda::Context& test_gpu();

/// Prepares and runs `kernel` on buffers of exactly their size, so that the emulator catches any
/// step past one. `tensors` are the inputs and then the outputs, which it fills. Throws
/// std::runtime_error, after which the process's GPU is of no more use.
void run_on_gpu(const runtime::cuda::Kernel& kernel, const Task& task,
                const std::vector<std::int64_t>& sizes,
                const std::vector<measure::Buffer>& tensors);

/// Seeded inputs, and then poisoned outputs, at the task's largest sizes.
std::vector<measure::Buffer> seeded_tensors(const Task& task);

}  // namespace tunefarm
