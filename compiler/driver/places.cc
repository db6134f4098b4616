#include "compiler/driver/places.h"

#include <algorithm>

#include "compiler/graph/memory_plan.h"
#include "support/basics.h"

namespace tunefarm {

using runtime::Location;
using runtime::Memory;

/// The tensors that some steps use, and from which step to which.
class TensorPlaces::Uses {
 public:
  explicit Uses(runtime::Steps& steps) { add(steps); }

  std::vector<Location*> locations;  ///< In the order of the steps.
  std::map<std::int64_t, Lifetime> lifetimes;

 private:
  void add(runtime::Steps& steps) {
    using namespace runtime;
    for (runtime::Step& step : steps) {
      ++now_;
      std::visit(Overloaded{[&](runtime::Call& call) {
                              std::ranges::for_each(call.buffers, [&](Location& one) { add(one); });
                            },
                            [&](Copy& copy) {
                              add(copy.to);
                              add(copy.from);
                            },
                            [&](Extend& extend) { add(extend.fresh); },
                            [&](Branch& branch) {
                              add(branch.then);
                              add(branch.otherwise);
                            },
                            [&](Repeat& repeat) { add_loop(repeat.body); },
                            [&](auto& other) {
                              if constexpr (requires { other.place; }) {
                                add(other.place);
                              }
                            }},
                 step.kind);
    }
  }

  void add(Location& location) {
    locations.push_back(&location);
    Lifetime& lifetime =
        lifetimes.try_emplace(location.offset, Lifetime{0, now_, now_}).first->second;
    lifetime.last = now_;
    // What a loop has gathered must last through all of its rounds.
    for (const auto& [first, last] : loops_) {
      lifetime.first = lifetime.first > first && lifetime.first <= last ? first : lifetime.first;
    }
  }

  /// What a loop takes from outside must last through all of its rounds too.
  void add_loop(runtime::Steps& body) {
    const std::size_t first = now_;
    add(body);
    for (auto& [number, lifetime] : lifetimes) {
      lifetime.last = lifetime.first <= first && lifetime.last > first ? now_ : lifetime.last;
    }
    loops_.emplace_back(first, now_);
  }

  std::size_t now_ = 0;
  std::vector<std::pair<std::size_t, std::size_t>> loops_;  ///< That have ended, inner ones first.
};

std::vector<Location*> locations_in(runtime::Steps& steps) {
  return TensorPlaces::Uses(steps).locations;
}

TensorPlaces::Entry& TensorPlaces::entry(const std::string& name) {
  const auto [found, is_new] = numbers_.emplace(name, std::ssize(entries_));
  if (is_new) {
    entries_.push_back(
        {.name = name, .place = name.empty() ? std::optional(Location{}) : std::nullopt});
  }
  return entries_[found->second];
}

void TensorPlaces::fix(const std::string& tensor, Location location) {
  Entry& known = entry(tensor);
  known.place = known.place.value_or(location);
}

void TensorPlaces::add_tensor(const std::string& name, std::int64_t usual_bytes, bool fixed) {
  Entry& known = entry(name);
  known.bytes = std::max(known.bytes, usual_bytes);
  known.is_fixed = fixed;
}

Location TensorPlaces::of(const std::string& tensor) {
  entry(tensor);
  return {Memory::none, numbers_.at(tensor)};
}

/// What loading makes and runs read is kept, in the order that runs read it.
void TensorPlaces::keep_constants(const Uses& in_load, const Uses& in_run,
                                  runtime::Program& program) {
  for (const Location* location : in_run.locations) {
    Entry& tensor = entries_[location->offset];
    if (!tensor.place && in_load.lifetimes.contains(location->offset)) {
      tensor.place = {Memory::constants, program.constant_bytes};
      program.constant_bytes += round_up(tensor.bytes, 64);
    }
  }
}

/// Lets the tensors that belong in `memory` share it. Returns the bytes or the slots that it takes.
std::int64_t TensorPlaces::share(const Uses& uses, Memory memory) {
  std::vector<std::int64_t> sharers;
  for (const Location* location : uses.locations) {
    Entry& tensor = entries_[location->offset];
    if (!tensor.place && tensor.is_fixed == (memory == Memory::arena)) {
      tensor.place = {memory};
      sharers.push_back(location->offset);
    }
  }
  std::ranges::stable_sort(sharers, {},
                           [&](std::int64_t one) { return uses.lifetimes.at(one).first; });
  std::vector<Lifetime> lifetimes;
  for (const std::int64_t number : sharers) {
    lifetimes.emplace_back(uses.lifetimes.at(number)).bytes = entries_[number].bytes;
  }
  MemoryPlan plan =
      memory == Memory::arena ? plan_memory(lifetimes) : MemoryPlan{plan_slots(lifetimes)};
  for (std::size_t i = 0; i < sharers.size(); ++i) {
    entries_[sharers[i]].place = {memory, plan.offsets[i]};
    plan.bytes = memory == Memory::arena ? plan.bytes : std::max(plan.bytes, plan.offsets[i] + 1);
  }
  return plan.bytes;
}

void TensorPlaces::settle(runtime::Program& program) {
  const Uses in_load(program.on_load);
  const Uses in_run(program.on_run);
  keep_constants(in_load, in_run, program);
  program.loading_bytes = share(in_load, Memory::arena);
  program.arena_bytes = share(in_run, Memory::arena);
  program.slots = share(in_run, Memory::slot);
  for (const Uses* uses : {&in_load, &in_run}) {
    for (Location* location : uses->locations) {
      *location = entries_[location->offset].place.value();
    }
  }
}

}  // namespace tunefarm
