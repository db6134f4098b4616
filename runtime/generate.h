#pragma once

#include "runtime/model.h"
#include "runtime/sampler.h"

namespace tunefarm::runtime {

/// Runs a decoder on the prompt, and then on each token that it picks, for as long as `listener`
/// returns true. It knows the ports by the names that exporters give them. Throws std::exception.
void generate(Model& model, std::span<const std::int64_t> prompt,
              const TunefarmGeneration& settings,
              const std::function<bool(std::int64_t)>& listener);

}  // namespace tunefarm::runtime
