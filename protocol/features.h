#pragma once

#include <farm.pb.h>

#include <string>
#include <vector>

/// What a worker says that it supports, so that a farm can be upgraded one process at a time. A
/// change to what workers are sent adds a word here, and the jobs that rely on it ask for it.
namespace tunefarm::features {

inline constexpr const char* kTasks = "task/1";
inline constexpr const char* kSchedules = "schedule/1";
inline constexpr const char* kCpuKernels = "cpu-kernel/1";
inline constexpr const char* kGpuKernels = "gpu-kernel/1";

/// The steps `winograd`, and `tensorize` with the built-in intrinsics; copies of another type;
/// narrow products; bfloat16; and a task's `require` and `forbid`.
inline constexpr const char* kTensorize = "tensorize/1";
inline constexpr const char* kDeclarations = "intrinsic/1";
inline constexpr const char* kRehearsals = "rehearsal/1";

inline std::string best_target(const wire::Device& device) {
  return device.instruction_set() + (device.bf16() ? "+bf16" : (device.vnni() ? "+vnni" : ""));
}

/// A worker that lists none is older than the list, and has the first four.
inline std::vector<std::string> of(const wire::Ready& worker) {
  if (worker.features().empty()) {
    return {kTasks, kSchedules, kCpuKernels, kGpuKernels};
  }
  return {worker.features().begin(), worker.features().end()};
}

}  // namespace tunefarm::features
