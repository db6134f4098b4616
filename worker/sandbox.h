#pragma once

namespace tunefarm {

/// What a worker's child process may still do. docs/security.md lists it for each.
enum class Sandbox {
  compiler,     ///< Read files, and run an assembler.
  cpu_kernels,  ///< Compute.
  gpu_kernels,  ///< Compute, and talk to the GPU's driver.
};

/// Whether this kernel has seccomp filters.
bool can_confine();

/// Whether it has Landlock too.
bool can_limit_files();

/// Whether TUNEFARM_SANDBOX is 'off'.
bool is_sandbox_off();

/// Confines this process for good, by seccomp and, if the kernel has it, by Landlock. None of the
/// three can then reach a network, write a file, or signal or trace another process. Throws Error.
void confine(Sandbox sandbox);

}  // namespace tunefarm
