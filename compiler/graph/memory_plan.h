#pragma once

#include <cstdint>
#include <vector>

namespace tunefarm {

/// A buffer that must hold its contents from step `first` through step `last`.
struct Lifetime {
  std::int64_t bytes = 0;
  std::size_t first = 0;
  std::size_t last = 0;
};

struct MemoryPlan {
  std::vector<std::int64_t> offsets;  ///< Multiples of 64, in the order of the lifetimes.
  std::int64_t bytes = 0;
};

/// Places buffers, given in order of their first step, so that two share memory only if their
/// lifetimes are apart. Each takes the lowest gap that fits, so a run keeps to memory that is warm.
MemoryPlan plan_memory(const std::vector<Lifetime>& lifetimes);

/// The same for buffers that each take a whole slot, whose number it gives. Each takes the one that
/// has to grow least, and then the one that it fills best.
std::vector<std::int64_t> plan_slots(const std::vector<Lifetime>& lifetimes);

}  // namespace tunefarm
