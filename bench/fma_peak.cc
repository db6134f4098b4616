// The peak of one core: independent multiply-adds on registers, and nothing else.

#include <array>
#include <cstdint>

namespace {

constexpr int kChains = 12;  // More than any core's multiply-add units times their latency.

template <typename Vector>
[[gnu::always_inline]] inline double multiply_and_add(std::int64_t steps) {
  std::array<Vector, kChains> sums{};
  const Vector half = Vector{} + 0.5F;
  for (std::int64_t step = 0; step < steps; ++step) {
#pragma GCC unroll 12
    for (Vector& sum : sums) {
      // In assembly, so that the compiler can neither merge the chains nor drop them.
      asm volatile("vfmadd213ps %1, %1, %0" : "+v"(sum) : "v"(half));
    }
  }
  return 2.0 * kChains * sizeof(Vector) / sizeof(float) * static_cast<double>(steps);
}

}  // namespace

/// Works for `steps` steps with the widest vectors that the build allows, and returns the flops.
extern "C" double fma_peak(std::int64_t steps) {
#ifdef __AVX512F__
  return multiply_and_add<float __attribute__((vector_size(64)))>(steps);
#else
  return multiply_and_add<float __attribute__((vector_size(32)))>(steps);
#endif
}
