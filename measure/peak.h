#pragma once

#include <cstdint>

/// The float32 peak of one core: independent multiply-adds on registers, and nothing else.
namespace tunefarm::measure {

/// Works for `steps` steps with the widest vectors of that x86-64 level, and returns the flops.
/// That is 0 below level 3, which has no multiply-add.
double multiply_and_add(int level, std::int64_t steps);

/// Takes a few milliseconds.
double peak_gflops(int level);

}  // namespace tunefarm::measure
