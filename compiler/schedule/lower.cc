#include "compiler/schedule/lower.h"
#include "compiler/schedule/gpu/passes.h"

namespace tunefarm {

Kernel lower(const Plan& plan, const Target& target) {
  Kernel kernel = build_loops(plan, target);
  flatten(kernel);
  unroll(kernel);
  if (target.gpu) {
    align_edges(kernel);
    vectorize(kernel, Slack::none);
    pipeline(kernel, *target.gpu);
    place_buffers(kernel, *target.gpu);
    add_barriers(kernel);
  } else {
    vectorize(kernel, Slack::scratch);
    place_buffers(kernel);
  }
  return kernel;
}

}  // namespace tunefarm
