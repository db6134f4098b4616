#pragma once

#include <cstddef>
#include <cstdint>

#include "runtime/pages.h"

namespace tunefarm::measure {

/// Memory that ends at a guard page, so that one step past it faults. It is aligned to 64 bytes if
/// its size is a multiple of that.
class Buffer {
 public:
  explicit Buffer(std::int64_t size = 0) : pages_(size), size_(size) {}

  std::byte* data() const { return pages_.end() - size_; }
  std::int64_t size() const { return size_; }

  /// Fills it with bytes that read as NaN, so that what a kernel leaves unwritten shows.
  void poison() const;

  /// From now on a write to it faults.
  void seal() const;

 private:
  runtime::Pages pages_;
  std::int64_t size_;
};

}  // namespace tunefarm::measure
