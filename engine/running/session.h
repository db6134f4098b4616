#pragma once

#include <tunefarm/executable.h>

#include "support/basics.h"

namespace tunefarm::engine {

/// A compiled model with all its tensors, which it has run on once.
class Session {
 public:
  using Sizes = std::map<std::string, std::int64_t>;

  /// Inputs that are not `given` are seeded. An open dimension has the size that a given input or
  /// `dims` says, or else the largest that it was tuned for. Throws InputError.
  explicit Session(Executable executable, std::map<std::string, Array> given = {},
                   const std::map<std::string, std::string>& dims = {});
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  const Sizes& sizes() const { return sizes_; }
  const Executable& executable() const { return executable_; }
  const std::vector<Array>& outputs() const { return outputs_; }

  Milliseconds run() const;

  /// Warms up, and times that many runs, or with 0 a second's worth.
  std::vector<Milliseconds> time(std::int64_t runs) const;

  void profile(std::function<void(const TunefarmTaskTime&)> observer) const;

 private:
  std::vector<DLTensor> output_views() const;

  Executable executable_;
  Sizes sizes_;
  std::vector<Array> inputs_;
  mutable std::vector<Array> outputs_;
  std::vector<DLTensor> input_views_;
};

}  // namespace tunefarm::engine
