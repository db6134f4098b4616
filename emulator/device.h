#pragma once

#include <cuda.h>

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "emulator/launch.h"

// The objects behind the driver's handles. cuda.h gives them their names.

struct CUctx_st {
  int users = 0;
};

struct CUfunc_st {
  const tunefarm::emulator::Entry* entry = nullptr;
  std::size_t most_launch_shared_bytes = 0;
};

struct CUmod_st {
  tunefarm::emulator::Module code;
  std::map<std::string, CUfunc_st> functions = {};
};

struct CUgraph_st {
  std::vector<std::function<void()>> work;
};

struct CUgraphExec_st : CUgraph_st {};

struct CUstream_st {
  std::unique_ptr<CUgraph_st> capture;
};

struct CUevent_st {
  bool is_timed = true;
  std::optional<std::chrono::nanoseconds> recorded = {};
};

namespace tunefarm::emulator {

/// A call of the driver fails with this result.
struct Failure {
  CUresult result;
  std::string reason = {};  ///< More than the result says, if anything.
};

/// The process's emulated GPUs. Work runs as it is queued, but a fault shows only in later calls,
/// and then in all of them, as on a real GPU.
struct Device {
  /// TUNEFARM_EMULATED_GPU names the architecture, as in sm_80, and then may give a count, as in
  /// sm_80x2. The default is one sm_90. Throws Failure.
  Device();

  std::string name() const;

  /// Throws Failure if a real GPU would refuse the launch.
  void check_limits(const CUfunc_st& function, const Launch& launch) const;

  /// Runs `work`, or adds it to the graph that `stream` is capturing.
  void enqueue(CUstream stream, std::function<void()> work);

  int level = 90;
  int visible = 1;  ///< After CUDA_VISIBLE_DEVICES. They share one memory.
  std::size_t shared_bytes = 0;
  GlobalMemory memory;
  CUctx_st context;
  std::optional<Failure> sticky;

  /// It counts instructions. It says nothing about how fast a real GPU would be.
  std::chrono::nanoseconds clock{0};
};

}  // namespace tunefarm::emulator
