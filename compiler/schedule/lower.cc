#include "compiler/schedule/lower.h"

namespace tunefarm {

Kernel lower(const Plan& plan) {
  Kernel kernel = build_loops(plan);
  flatten(kernel);
  unroll(kernel);
  vectorize(kernel);
  place_buffers(kernel);
  return kernel;
}

}  // namespace tunefarm
