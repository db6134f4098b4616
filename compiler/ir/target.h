#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/ir/gpu.h"

namespace tunefarm {

/// A level of the x86-64 architecture. Each includes those below it.
struct InstructionSet {
  std::string_view name;
  int level;
  int vector_bytes;
  int vector_registers;

  /// What sketches plan for. These are typical sizes, never the host's, so that a default schedule
  /// is the same wherever it is made.
  std::int64_t l1_bytes;
  std::int64_t l2_bytes;
  bool vnni = false;  ///< Integer dot products, which no level has.
  bool bf16 = false;  ///< And those of bfloat16. Every processor with these has VNNI.

  /// Whether code for it may use all the operations of `other`.
  bool includes(const InstructionSet& other) const {
    return level >= other.level && (vnni || !other.vnni) && (bf16 || !other.bf16);
  }

  /// Whether its processors run code that was built for `other`. Below AVX-512, VNNI has an
  /// encoding of its own.
  bool runs(const InstructionSet& other) const {
    return includes(other) && (!other.vnni || level == other.level);
  }

  /// What it has beyond its level, as LLVM and Clang call it.
  std::vector<std::string> extensions() const;
};

/// What code is built for.
struct Target {
  static constexpr int kMaxThreads = 1024;

  InstructionSet instructions = {};  ///< This and `threads` count only without a GPU.
  int threads = 1;
  std::optional<Gpu> gpu = {};

  /// "x86-64-v3" or "cuda:sm_80".
  std::string name() const;

  /// "x86-64-v3 threads=2" or "cuda:sm_80". Winners are stored under this text.
  std::string text() const;
};

/// Takes what `instruction_set_named` or `gpu_named` does. Throws InputError.
Target target_named(std::string_view name, int threads);

/// Takes a level's name, a CPU's name such as "znver4", or "native". Throws InputError.
InstructionSet instruction_set_named(std::string_view name);

/// The best level that this machine runs.
InstructionSet native_instruction_set();

inline constexpr std::string_view kVnniTarget = "x86-64-v4+vnni";
inline constexpr std::string_view kBf16Target = "x86-64-v4+bf16";

/// That level, with the dot products that this machine has.
InstructionSet richest_instruction_set();

/// Whether code for `target` may use all that the target called `least` has.
bool has_features(const Target& target, std::string_view least);

/// Whether a device whose own target is called `instructions` has what it takes to time `target`.
bool can_run(std::string_view instructions, int cores, const Target& target);

/// Reads `Target::text()`. Throws InputError.
Target parse_target(std::string_view text);

}  // namespace tunefarm
