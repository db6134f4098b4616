#pragma once

#include <array>
#include <string>

/// What a builder makes of a user's kernel, for a measure worker.
namespace tunefarm::foreign {

/// Calls a CPU's kernel. `arguments` point at the arrays and the scalars. It returns the time in
/// milliseconds that the kernel returned, or else 0.
using GuestEntry = double(void* const* arguments);
inline constexpr const char* kGuestEntry = "tunefarm_entry";

struct GuestLaunch {
  std::string ptx;
  std::string cubin;
  std::string entry;
  std::array<unsigned, 3> grid = {};
  std::array<unsigned, 3> block = {};
  unsigned shared_bytes = 0;

  void fields(auto& visit) { visit(ptx, cubin, entry, grid, block, shared_bytes); }
};

}  // namespace tunefarm::foreign
