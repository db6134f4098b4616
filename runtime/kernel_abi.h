#pragma once

#include <cstdint>

/// The one calling convention of generated code, in trials and in models alike. The structures are
/// plain C. compiler/codegen writes them field by field, so a change here needs a new version.
namespace tunefarm::abi {

inline constexpr std::int64_t kVersion = 2;

/// The symbol under which an artifact exports its Kernel.
inline constexpr const char* kArtifactSymbol = "tunefarm_kernel";

/// One step of a parallel loop. No two steps with the same `thread` run at once.
using LoopBody = void (*)(void* closure, std::int64_t step, std::int64_t thread);

struct Context {
  /// Runs `body` for each step below `steps`, and returns when all are done.
  void (*parallel_for)(const Context* context, LoopBody body, void* closure, std::int64_t steps);
  void* pool;  ///< For `parallel_for`.
};

/// Returns 0 on success. It keeps no state, so any number of calls may run at once.
///
///   buffers    The task's inputs, then its outputs, then the prepared data. Tensors are dense,
///              row-major and aligned to their element. Outputs overlap nothing.
///   sizes      The values of the task's symbolic sizes.
///   workspace  `Kernel::workspace_bytes` of scratch.
///
/// The prepared data and the workspace are aligned to 64 bytes.
using Function = std::int32_t (*)(void* const* buffers, const std::int64_t* sizes, void* workspace,
                                  const Context* context);

struct Kernel {
  std::int64_t version;
  std::int64_t prepared_bytes;
  std::int64_t (*workspace_bytes)(const std::int64_t* sizes, std::int64_t threads);
  Function prepare;  ///< Fills the prepared data from the constant inputs, once.
  Function run;
};

}  // namespace tunefarm::abi
