#pragma once

#include <tunefarm/model.h>

#include <memory>
#include <vector>

#include "cli/npy.h"
#include "support/shared_library.h"

namespace tunefarm::cli {

/// A compiled model, used through its public C API as any other program would.
class LoadedModel {
 public:
  /// `threads` is 0 for the number that it was compiled for. Throws InputError if the file is not a
  /// whole compiled model, and Error if it cannot run here.
  LoadedModel(const Path& path, int threads);

  int threads() const;

  /// The name of the GPU that it is loaded on, or empty for the CPU.
  std::string gpu() const;
  const std::vector<TunefarmTensorInfo>& inputs() const { return inputs_; }
  const std::vector<TunefarmTensorInfo>& outputs() const { return outputs_; }

  /// The dimension on an axis of an input, or null if that axis is fixed.
  const TunefarmDimension* dimension(std::size_t input, int axis) const;

  /// Throws InputError if an input has the wrong shape or type.
  std::vector<std::int64_t> output_shape(const std::vector<DLTensor>& inputs,
                                         std::size_t output) const;

  /// Throws InputError if a tensor has the wrong shape or type.
  void run(const std::vector<DLTensor>& inputs, const std::vector<DLTensor>& outputs) const;

  /// The same, and tells `observer` of each task.
  void profile(const std::vector<DLTensor>& inputs, const std::vector<DLTensor>& outputs,
               TunefarmObserver observer, void* user) const;

 private:
  void check(TunefarmStatus status) const;

  SharedLibrary library_;
  decltype(&tunefarm_run) run_;
  std::unique_ptr<TunefarmModel, decltype(&tunefarm_unload)> model_;
  std::vector<TunefarmTensorInfo> inputs_;
  std::vector<TunefarmTensorInfo> outputs_;
};

}  // namespace tunefarm::cli
