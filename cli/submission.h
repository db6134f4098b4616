#pragma once

#include "cli/model.h"

namespace tunefarm::cli {

/// --budget, or its default. 0 for no limit.
Seconds budget_of(const Options& options);

/// The job that the flags describe. Throws InputError if a hand schedule does not fit.
wire::Submit job_for(const Options& options, const Model& model, const Target& target);

}  // namespace tunefarm::cli
