#pragma once

#include "compiler/foreign/kernel.h"
#include "compiler/ir/target.h"
#include "support/file.h"

/// Configurations to artifacts. Both throw InputError with the compiler's words.
namespace tunefarm::foreign {

/// A shared library that exports a GuestEntry. `blobs` has its object, if it needs one.
std::string build_for_cpu(const Kernel& kernel, const Configuration& configuration,
                          const InstructionSet& instructions, const Blobs& blobs);

/// An encoded GuestLaunch.
std::string build_for_gpu(const Kernel& kernel, const Configuration& configuration, const Gpu& gpu);

/// The file that $TUNEFARM_NVRTC names, or else the first in the toolkit of `ptxas`, in $CUDA_HOME,
/// in /usr/local/cuda or among the system's libraries.
std::optional<Path> find_nvrtc();

/// Where the toolkit's own headers are, such as cuda_fp16.h.
Path headers_beside(const Path& nvrtc);

}  // namespace tunefarm::foreign
