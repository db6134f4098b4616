#pragma once

#include <cstdint>
#include <optional>

#include "compiler/ir/loops.h"
#include "runtime/cuda/kernel.h"

namespace tunefarm {

/// The most that any launch of a kernel's `run` takes.
struct Resources {
  std::int64_t shared_bytes = 0;

  /// Only the assembler knows these two.
  std::optional<std::int64_t> registers = {};
  std::optional<std::int64_t> spill_bytes = {};
};

struct GpuBuild {
  runtime::cuda::Kernel kernel;
  Resources resources;
};

/// Takes a kernel that was lowered for `gpu`. Throws Error if the assembler fails.
GpuBuild build_for_gpu(const Kernel& kernel, const Gpu& gpu);

}  // namespace tunefarm
