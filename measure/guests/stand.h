#pragma once

#include "compiler/foreign/kernel.h"
#include "measure/race.h"

namespace tunefarm::measure {

/// A user's kernel's arguments on a device. A kernel that strays past one makes these throw, or
/// kills the process.
class Stand {
 public:
  virtual ~Stand() = default;

  /// What runs that artifact once, and gives its time. It must not outlive this.
  virtual Timer load(const std::string& artifact) = 0;

  /// Gives an argument `bytes`, which are as many as it has.
  virtual void set(std::size_t argument, std::string_view bytes) = 0;

  /// What it holds now, until the next call.
  virtual std::string_view get(std::size_t argument) = 0;
};

/// `kernel` must outlive either.
std::unique_ptr<Stand> cpu_stand(const foreign::Kernel& kernel, int threads);
std::unique_ptr<Stand> gpu_stand(const foreign::Kernel& kernel, int ordinal);

/// Starts OpenMP, if this machine has LLVM's. That opens files, so it comes before the sandbox.
void load_openmp();

}  // namespace tunefarm::measure
