#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/extent.h"

/// A task's code for a GPU, in trials and in models alike. Builders send it to measure workers in
/// the form of runtime/encoding.h, so a change here needs a new version.
namespace tunefarm::runtime::cuda {

inline constexpr std::int64_t kKernelVersion = 2;

/// Every buffer starts at a multiple of this.
inline constexpr std::int64_t kAlignment = 16;

/// A grid and its blocks have one dimension. The entry takes a pointer for each of `slots`, and
/// then each of the task's sizes, all as 64 bits.
struct Launch {
  std::string entry;
  std::vector<std::int64_t> slots;  ///< Among the inputs, outputs, prepared data and workspace.
  Extent blocks;
  std::int64_t threads = 0;
  std::int64_t static_shared_bytes = 0;  ///< That the code declares.
  std::int64_t launch_shared_bytes = 0;  ///< That the launch asks for.

  void fields(auto& visit) {
    visit(entry, slots, blocks, threads, static_shared_bytes, launch_shared_bytes);
  }
};

/// The functions are as in abi::Kernel, and each is a list of launches on one stream.
struct Kernel {
  std::int64_t version = kKernelVersion;
  std::int64_t prepared_bytes = 0;
  Extent workspace_bytes = {};
  std::vector<Launch> prepare;
  std::vector<Launch> run;
  std::string ptx;
  std::string cubin;  ///< The PTX assembled for its own architecture, if the Toolkit was there.

  void fields(auto& visit) {
    visit(version, prepared_bytes, workspace_bytes, prepare, run, ptx, cubin);
  }
};

}  // namespace tunefarm::runtime::cuda
