#pragma once

#include <cstdint>
#include <string>
#include <string_view>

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
};

/// What code is built for.
struct Target {
  static constexpr int kMaxThreads = 1024;

  InstructionSet instructions;
  int threads = 1;

  /// "x86-64-v3 threads=2". Winners are stored under this text.
  std::string text() const;
};

/// Takes a level's name, a CPU's name such as "znver4", or "native". Throws InputError.
InstructionSet instruction_set_named(std::string_view name);

/// The best level that this machine runs.
InstructionSet native_instruction_set();

/// Whether a machine of the level called `instructions` has what it takes to time `target`.
bool can_run(std::string_view instructions, int cores, const Target& target);

/// Reads `Target::text()`. Throws InputError.
Target parse_target(std::string_view text);

}  // namespace tunefarm
