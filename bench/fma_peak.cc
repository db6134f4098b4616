// The measure worker's own loop, for benchmarks in Python.

#include "measure/peak.h"

extern "C" double fma_peak(int level, std::int64_t steps) {
  return tunefarm::measure::multiply_and_add(level, steps);
}
