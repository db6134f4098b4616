#pragma once

#include <random>
#include <span>
#include <vector>

#pragma GCC visibility push(default)
#include "tunefarm/model.h"
#pragma GCC visibility pop

namespace tunefarm::runtime {

/// Picks each next token from its logits.
class Sampler {
 public:
  /// Throws std::invalid_argument.
  explicit Sampler(const TunefarmGeneration& settings);

  /// Throws std::runtime_error if no token has a logit that is a number.
  std::int64_t pick(std::span<const float> logits);

 private:
  float temperature_;
  std::int64_t top_k_;
  float top_p_;
  std::mt19937_64 random_;
};

}  // namespace tunefarm::runtime
