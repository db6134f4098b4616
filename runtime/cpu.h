#pragma once

#include <cstdint>

#ifdef __aarch64__
#include <sys/auxv.h>
#else
#include <cpuid.h>
#endif

namespace tunefarm::runtime {

enum class Architecture : std::uint8_t { x86_64, aarch64 };

/// What an architecture may have beyond its levels. Each includes those before it that the
/// architecture has.
enum class Extension : std::uint8_t {
  none,
  dots,      ///< Dot products of integers: VNNI, or Arm's dotprod.
  matrices,  ///< Small matrix products of bytes: Arm's i8mm.
  bfloat16,  ///< Dot products of bfloat16.
};

/// What code needs of a processor.
struct CpuNeeds {
  Architecture architecture = Architecture::x86_64;
  int level = 0;  ///< N of x86-64-vN. AArch64 has no levels.
  Extension extension = Extension::none;

  void fields(auto& visit) { visit(architecture, level, extension); }
};

#ifdef __aarch64__

inline constexpr Architecture kOwnArchitecture = Architecture::aarch64;

inline bool cpu_meets(const CpuNeeds& needs) {
  const auto lacks = [&](Extension extension, unsigned long word, unsigned long bit) {
    return needs.extension >= extension && (::getauxval(word) & bit) == 0;
  };
  return needs.architecture == kOwnArchitecture &&
         !lacks(Extension::dots, AT_HWCAP, HWCAP_ASIMDDP) &&
         !lacks(Extension::matrices, AT_HWCAP2, HWCAP2_I8MM) &&
         !lacks(Extension::bfloat16, AT_HWCAP2, HWCAP2_BF16);
}

#else

inline constexpr Architecture kOwnArchitecture = Architecture::x86_64;

/// Asks the processor itself. GCC's own detection knows only Intel's and AMD's.
inline bool cpu_meets(const CpuNeeds& needs) {
  struct Leaf {
    explicit Leaf(unsigned leaf, unsigned subleaf = 0) {
      __get_cpuid_count(leaf, subleaf, &a, &b, &c, &d);
    }
    unsigned a = 0, b = 0, c = 0, d = 0;
  };
  static const Leaf basic(1);
  static const Leaf extended(0x80000001);
  static const Leaf recent(7);
  static const Leaf latest(7, 1);
  const auto has = [](unsigned word, unsigned bits) { return (word & bits) == bits; };
  unsigned saved_registers = 0;  // By the system, when it switches threads.
  if (has(basic.c, bit_OSXSAVE)) {
    asm volatile("xgetbv" : "=a"(saved_registers) : "c"(0) : "edx");
  }
  constexpr unsigned kYmm = 0x06;
  constexpr unsigned kZmm = 0xe0;
  const bool is_v2 =
      has(basic.c, bit_SSE3 | bit_SSSE3 | bit_SSE4_1 | bit_SSE4_2 | bit_POPCNT | bit_CMPXCHG16B) &&
      has(extended.c, bit_LAHF_LM);
  const bool is_v3 = is_v2 && has(saved_registers, kYmm) && has(extended.c, bit_LZCNT) &&
                     has(basic.c, bit_AVX | bit_F16C | bit_FMA | bit_MOVBE) &&
                     has(recent.b, bit_AVX2 | bit_BMI | bit_BMI2);
  const bool is_v4 =
      is_v3 && has(saved_registers, kZmm) &&
      has(recent.b, bit_AVX512F | bit_AVX512BW | bit_AVX512CD | bit_AVX512DQ | bit_AVX512VL);
  const int level = 1 + (is_v2 ? 1 : 0) + (is_v3 ? 1 : 0) + (is_v4 ? 1 : 0);
  const unsigned additions = recent.a >= 1 ? latest.a : 0;
  const bool has_dots =
      needs.level < 4 ? has(additions, bit_AVXVNNI) : has(recent.c, bit_AVX512VNNI);
  return needs.architecture == kOwnArchitecture && level >= needs.level &&
         (needs.extension < Extension::dots || has_dots) &&
         (needs.extension < Extension::bfloat16 || has(additions, bit_AVX512BF16));
}

#endif

}  // namespace tunefarm::runtime
