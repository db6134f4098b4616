#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace tunefarm {

/// A shared library's file, around a gap.
struct Splice {
  std::string before;
  std::string after;
};

inline constexpr std::int64_t kPlaceholderBytes = 64;

/// Turns the placeholder that is `section`, the last one that `library` loads, into a gap of
/// `bytes`, which is a multiple of 64. With the gap filled, it is the file that the linker would
/// have made. So weights are written once, and neither the assembler nor the linker copies them.
Splice open_gap(std::string library, std::string_view section, std::int64_t bytes);

}  // namespace tunefarm
