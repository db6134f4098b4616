#include "compiler/graph/memory_plan.h"

#include <algorithm>
#include <map>

#include "support/basics.h"

namespace tunefarm {

MemoryPlan plan_memory(const std::vector<Lifetime>& lifetimes) {
  constexpr std::int64_t kAlignment = 64;
  MemoryPlan plan;
  std::multimap<std::int64_t, Lifetime> live;  // By offset.
  for (Lifetime buffer : lifetimes) {
    buffer.bytes = round_up(buffer.bytes, kAlignment);
    std::erase_if(live, [&](const auto& other) { return other.second.last < buffer.first; });
    std::int64_t offset = 0;
    for (const auto& [start, other] : live) {
      if (offset + buffer.bytes <= start) {
        break;
      }
      offset = std::max(offset, start + other.bytes);
    }
    live.emplace(offset, buffer);
    plan.offsets.push_back(offset);
    plan.bytes = std::max(plan.bytes, offset + buffer.bytes);
  }
  return plan;
}

std::vector<std::int64_t> plan_slots(const std::vector<Lifetime>& lifetimes) {
  std::vector<Lifetime> slots;
  std::vector<std::int64_t> numbers;
  for (const Lifetime& buffer : lifetimes) {
    auto best = std::ranges::min_element(slots, {}, [&](const Lifetime& slot) {
      return std::tuple(slot.last >= buffer.first,
                        std::max<std::int64_t>(buffer.bytes - slot.bytes, 0), slot.bytes);
    });
    if (best == slots.end() || best->last >= buffer.first) {
      best = slots.emplace(slots.end());
    }
    *best = {std::max(best->bytes, buffer.bytes), buffer.first, buffer.last};
    numbers.push_back(best - slots.begin());
  }
  return numbers;
}

}  // namespace tunefarm
