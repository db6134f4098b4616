#pragma once

#include "measure/machine.h"
#include "runtime/cuda/handles.h"

namespace tunefarm::measure {

namespace cuda = runtime::cuda;

/// A GPU has no guard pages, so each buffer lies between two runs of poison. A read of them spoils
/// the result, and a write shows afterwards.
class FencedMemory {
 public:
  static constexpr std::int64_t kFence = 4096;

  FencedMemory(const cuda::Context& context, std::int64_t bytes, cuda::Handle stream)
      : memory_(context, bytes + 2 * kFence), bytes_(bytes) {
    poison(stream);
  }

  cuda::Address address() const { return memory_.address() + kFence; }
  std::int64_t size() const { return bytes_; }
  void poison(cuda::Handle stream) const { memory_.fill(kPoison, stream); }

  void check_fences(std::string_view name, cuda::Handle stream) const {
    std::vector<unsigned char> fences(2 * kFence);
    cuda::download(fences.data(), memory_.address(), kFence, stream);
    cuda::download(&fences[kFence], address() + bytes_, kFence, stream);
    cuda::wait_for(stream);
    if (std::ranges::count(fences, kPoison) != 2 * kFence) {
      throw WrongOutput("the kernel wrote outside {}", name);
    }
  }

 private:
  static constexpr unsigned char kPoison = 0xff;  // As a float, NaN.

  cuda::DeviceMemory memory_;
  std::int64_t bytes_;
};

}  // namespace tunefarm::measure
