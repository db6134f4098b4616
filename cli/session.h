#pragma once

#include <map>

#include "cli/loaded_model.h"
#include "cli/options.h"

namespace tunefarm::cli {

/// A compiled model with all its tensors.
class Session {
 public:
  using Sizes = std::map<std::string, std::int64_t>;

  /// Of `options.model`, with its --input files. Without `seed_the_rest`, every input needs one.
  Session(const Options& options, bool seed_the_rest);

  const Sizes& sizes() const { return sizes_; }
  const LoadedModel& model() const { return model_; }
  const std::vector<Array>& outputs() const { return outputs_; }

  Milliseconds run() const;
  void profile(TunefarmObserver observer, void* user) const;

 private:
  std::vector<std::int64_t> input_shape(std::size_t input) const;

  LoadedModel model_;
  Sizes sizes_;
  std::vector<Array> inputs_;
  std::vector<Array> outputs_;
  std::vector<DLTensor> input_views_;
  std::vector<DLTensor> output_views_;
};

}  // namespace tunefarm::cli
