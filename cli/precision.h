#pragma once

#include "cli/json.h"
#include "cli/model.h"

namespace tunefarm::cli {

/// For a model with `--precision bf16`, whose library has been written: runs that and a float32 one
/// on seeded inputs, and tells the user how far apart they are. Null for any other model, or if
/// this machine cannot run them.
Json report_drift(const Options& options, const Model& model, const Target& target);

}  // namespace tunefarm::cli
