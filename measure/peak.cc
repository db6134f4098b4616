#include "measure/peak.h"

#include "support/basics.h"

namespace tunefarm::measure {

// In assembly, so that the compiler can neither merge the chains nor drop them. Twelve are more
// than any core's multiply-add units times their latency.
#define TUNEFARM_CHAINS(vector)                                                                    \
  asm volatile(                                                                                    \
      "vzeroall\n"                                                                                 \
      "1:\n"                                                                                       \
      ".irp n,0,1,2,3,4,5,6,7,8,9,10,11\n"                                                         \
      "vfmadd213ps %%" vector "12, %%" vector "12, %%" vector                                      \
      "\\n\n"                                                                                      \
      ".endr\n"                                                                                    \
      "dec %0\n"                                                                                   \
      "jg 1b\n"                                                                                    \
      "vzeroupper"                                                                                 \
      : "+r"(steps)::"cc", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", \
        "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15")

double multiply_and_add(int level, std::int64_t steps) {
  const std::int64_t flops_a_lane = 2 * 12 * steps;
  if (level >= 4) {
    TUNEFARM_CHAINS("zmm");
  } else if (level == 3) {
    TUNEFARM_CHAINS("ymm");
  }
  return static_cast<double>(flops_a_lane * (level >= 4 ? 16 : (level == 3 ? 8 : 0)));
}

double peak_gflops(int level) {
  double best = 0;
  for (int round = 0; round < 30; ++round) {
    const auto started = Clock::now();
    const double flops = multiply_and_add(level, 100'000);
    best = std::max(best, flops / (Seconds(Clock::now() - started).count() * 1e9 + 1));
  }
  return best;
}

}  // namespace tunefarm::measure
