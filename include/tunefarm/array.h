#pragma once

#include <dlpack/dlpack.h>

#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace tunefarm {

/// A dense row-major array in this machine's byte order.
struct Array {
  static Array zeros(DLDataType type, std::vector<std::int64_t> shape) {
    std::size_t size = type.bits / 8;
    for (const std::int64_t extent : shape) {
      size *= static_cast<std::size_t>(extent);
    }
    return {type, std::move(shape), std::string(size, '\0')};
  }

  /// Good for as long as the array stays where it is.
  DLTensor view() {
    return {
        bytes.data(), {kDLCPU, 0}, static_cast<int>(shape.size()), type, shape.data(), nullptr, 0};
  }

  /// `Element` must be its type.
  template <typename Element>
  std::span<Element> elements() {
    return {reinterpret_cast<Element*>(bytes.data()), bytes.size() / sizeof(Element)};
  }

  DLDataType type{};
  std::vector<std::int64_t> shape;
  std::string bytes;
};

/// A size that may change from run to run.
struct Dimension {
  std::string name;
  std::int64_t low = 0;  ///< Both ends are included.
  std::int64_t high = 0;
};

}  // namespace tunefarm
