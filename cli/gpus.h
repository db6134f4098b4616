#pragma once

#include <string>
#include <vector>

#include "compiler/ir/gpu.h"
#include "runtime/cuda/driver.h"

/// This machine's GPUs, as the commands see them.
namespace tunefarm::cli {

/// Those called `name`, or all if it is empty. Throws InputError if there are none.
std::vector<runtime::cuda::Device> local_gpus(const std::string& name);

/// The numbers of those of one model that run code for `gpu`. Throws InputError if there are none.
std::vector<int> gpus_for(const Gpu& gpu, const std::string& name);

/// The best target for it. Throws InputError if it is too old for all.
Gpu architecture_of(const runtime::cuda::Device& device);

/// The first GPU's, or empty if there is none.
std::string local_gpu_name();

bool is_emulator(const std::string& device);

/// What goes with every time that the emulator gives.
inline constexpr const char* kEmulatedTimes = "its times are emulated, and say nothing about a GPU";

/// Makes the models that this process loads from now on run on the emulator. Throws Error if this
/// build lacks it.
void use_emulator();

}  // namespace tunefarm::cli
