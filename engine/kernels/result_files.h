#pragma once

#include <nlohmann/json.hpp>

#include "engine/kernels/kernels.h"

/// What a kernel's tuning found, in the forms that other programs read.
namespace tunefarm::engine {

/// Each parameter's name, and its value.
nlohmann::ordered_json configuration_json(const foreign::Kernel& kernel,
                                          const foreign::Configuration& configuration);

/// One of Kernel Tuner's cache files. Its entries are that tuner's results too.
nlohmann::ordered_json cache_json(const foreign::Kernel& kernel, const TunedKernel& tuned);

nlohmann::ordered_json t4_json(const foreign::Kernel& kernel, const TunedKernel& tuned);

/// A header that makes the kernel's source that configuration, if it comes first.
std::string header_text(const foreign::Kernel& kernel, const foreign::Configuration& configuration);

/// Whether the file came straight from `cache_json`, so that it can be made again.
bool is_own_cache(const std::filesystem::path& path);

}  // namespace tunefarm::engine
