#pragma once

#include <atomic>
#include <mutex>
#include <stdexcept>

#include "runtime/cuda/executor.h"
#include "runtime/executor.h"

namespace tunefarm::runtime {

struct UnsupportedCpu : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A loaded model, which checks its callers' tensors. All of it throws std::exception.
class Model {
 public:
  /// Gives the tensor for an output, once its shape is known. That may point to the shape.
  using Outputs = std::function<DLTensor(std::size_t output, Shape& shape)>;

  Model(const Image& image, int threads, std::optional<int> gpu);

  const Program& program() const { return program_; }
  int threads() const { return cpu_ ? cpu_->threads() : 1; }
  const cuda::Device* gpu() const { return gpu_ ? &gpu_->device() : nullptr; }

  /// The input whose memory that output may share, if any.
  std::optional<std::size_t> past_of(std::size_t output) const;

  struct Manner {
    std::optional<void*> stream = {};
    Observer observer = {};
    bool wants_last_logits = false;  ///< The model may then leave out the other tokens'.
  };

  /// Thread-safe.
  void run(std::span<const DLTensor> inputs, const Outputs& outputs, const Manner& manner);

  /// The memory of the last generation, for the next. Thread-safe.
  Stock take_stock();
  void keep_stock(Stock stock);

 private:
  class Tensors;

  const Program program_;
  std::optional<Executor> cpu_;
  std::optional<cuda::Executor> gpu_;
  std::vector<std::optional<std::int64_t>> roomy_axes_;  ///< Of each input that is a past.
  std::atomic<std::int64_t> draws_ = 0;
  std::int64_t salt_;
  std::mutex stock_mutex_;  ///< Nothing waits for it, since a fork may leave it locked.
  Stock stock_;
};

/// A dense tensor on the CPU.
inline DLTensor tensor_for(const Port& port, void* data, Shape& shape) {
  return {data,
          {kDLCPU, 0},
          static_cast<int>(shape.size()),
          {port.type_code, port.type_bits, 1},
          shape.data(),
          nullptr,
          0};
}

std::int64_t bytes_for(const Port& port, const Shape& shape);

}  // namespace tunefarm::runtime
