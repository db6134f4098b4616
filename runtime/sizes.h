#pragma once

#include <dlpack/dlpack.h>

#include <span>
#include <string>
#include <vector>

#include <optional>
#include "runtime/program.h"

/// Holds a caller's tensors against a model's ports. All of it throws std::invalid_argument.
namespace tunefarm::runtime {

/// The value of each of the model's dimensions.
using Sizes = std::vector<std::int64_t>;

/// Reads the dimensions from the inputs, whose types and shapes it checks.
Sizes sizes_of(const Program& program, std::span<const DLTensor> inputs);

std::vector<std::int64_t> shape_at(const Port& port, const Sizes& sizes);

struct Bytes {
  char* begin = nullptr;
  char* end = nullptr;
  bool on_gpu = false;

  std::int64_t size() const { return end - begin; }
};

/// The memory of `tensor`, once it is known to fit `port`. `role` is "input" or "output". It may
/// lie on the model's `gpu`, if there is one.
Bytes check_tensor(const DLTensor& tensor, const Port& port, const Sizes& sizes, const char* role,
                   std::optional<int> gpu);

}  // namespace tunefarm::runtime
