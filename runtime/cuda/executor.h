#pragma once

#include <cstddef>
#include <list>
#include <mutex>
#include <optional>
#include <span>

#include "runtime/cuda/module.h"
#include "runtime/run.h"

namespace tunefarm::runtime::cuda {

/// A model loaded on a GPU. It checks no tensor: the C API does that.
class Executor {
 public:
  /// Uploads the weights and runs the load-time calls. `program` must outlive it. Throws NoGpu if
  /// the program cannot run on that GPU, or else std::exception.
  Executor(const Program& program, const std::byte* weights, int ordinal);
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;
  ~Executor();

  const Device& device() const { return context_.device(); }

  /// Without a `stream`, or with any tensor on the host, it waits for the result. Thread-safe.
  /// Throws std::exception.
  void run(Request& request, std::optional<Handle> stream);

 private:
  class Lane;

  const Program& program_;
  Context context_;
  std::vector<Module> modules_;
  DeviceMemory weights_;
  DeviceMemory passing_weights_;  ///< Those that only loading reads.
  DeviceMemory constants_;
  std::mutex mutex_;
  std::list<Lane> idle_;
};

}  // namespace tunefarm::runtime::cuda
