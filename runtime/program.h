#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/cuda/kernel.h"
#include "runtime/extent.h"

/// What the compiler tells the runtime about a model. The two are always linked into one library
/// together, so this encoding is never read by another release and needs no version.
namespace tunefarm::runtime {

enum class Memory : std::int64_t {
  none,       ///< The function does not touch this buffer.
  input,      ///< The caller's; the offset is the input's number.
  output,     ///< Likewise.
  weights,    ///< In the library's file.
  loading,    ///< Computed while loading, and dropped after.
  constants,  ///< Computed while loading, and kept.
  arena,      ///< Activations, laid out for the largest sizes; each running call has its own.
};

struct Location {
  Memory memory = Memory::none;
  std::int64_t offset = 0;
};

/// One of a kernel's sizes: which dimension of the model it is, and the values that it may have.
struct Band {
  std::int64_t dimension = 0;
  std::int64_t low = 0;
  std::int64_t high = 0;
};

/// It is skipped unless each size is in its band. Of the calls for one task, exactly one runs.
struct Call {
  std::int64_t kernel = 0;
  bool prepare = false;  ///< Calls the kernel's `prepare`, not its `run`.
  std::vector<Location> buffers = {};
  std::vector<Band> sizes = {};

  /// The kernel's sizes, from the model's, of which there are none while loading. False to skip it.
  bool select_sizes(std::span<const std::int64_t> dimensions,
                    std::vector<std::int64_t>& own) const {
    own.clear();
    for (const Band& band : sizes) {
      own.push_back(dimensions.empty() ? band.low : dimensions[band.dimension]);
      if (own.back() < band.low || own.back() > band.high) {
        return false;
      }
    }
    return true;
  }

  void fields(auto& visit) { visit(kernel, prepare, buffers, sizes); }
};

/// A size that each run takes from its inputs.
struct Dimension {
  std::string name;
  std::int64_t low = 0;
  std::int64_t high = 0;
  Extent value = {};         ///< What it must be: itself, unless it is tied to others.
  std::string formula = {};  ///< That as text.

  void fields(auto& visit) { visit(name, low, high, value, formula); }
};

/// An input or output of the model. An input's extents are constants and plain dimensions.
struct Port {
  std::string name;
  std::uint8_t type_code = 0;  ///< As in DLPack.
  std::uint8_t type_bits = 0;
  std::vector<Extent> shape = {};
  std::vector<Dimension> axes = {};  ///< Of an output: each one's name and range, for callers.

  void fields(auto& visit) { visit(name, type_code, type_bits, shape, axes); }
};

/// One int64 that follows the outputs. It is an index that was out of range, or the lowest int64.
struct Check {
  std::string subject;
  std::string limit;

  void fields(auto& visit) { visit(subject, limit); }
};

/// What a kernel computes, for profiles.
struct TaskText {
  std::string key;
  std::string text;

  void fields(auto& visit) { visit(key, text); }
};

struct Program {
  std::int64_t cpu_level = 0;  ///< N of x86-64-vN.
  bool needs_vnni = false;
  bool needs_bf16 = false;
  std::int64_t gpu_level = 0;  ///< N of sm_N, or 0 if it runs on the CPU.
  std::int64_t threads = 1;
  std::int64_t weight_bytes = 0;
  std::int64_t kept_weight_bytes = 0;  ///< Runs read only the weights below this.
  std::int64_t loading_bytes = 0;
  std::int64_t constant_bytes = 0;
  std::int64_t arena_bytes = 0;
  std::vector<Dimension> dimensions;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Check> checks;
  std::vector<Call> on_load;
  std::vector<Call> on_run;
  std::vector<TaskText> tasks;  ///< Of the kernels that runs call, which come first.
  std::vector<cuda::Kernel> gpu_kernels;

  void fields(auto& visit) {
    visit(cpu_level, needs_vnni, needs_bf16, gpu_level, threads, weight_bytes, kept_weight_bytes,
          loading_bytes, constant_bytes, arena_bytes, dimensions, inputs, outputs, checks, on_load,
          on_run, tasks, gpu_kernels);
  }
};

}  // namespace tunefarm::runtime
