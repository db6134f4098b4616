#pragma once

#include <tunefarm/farm.h>

#include "engine/model/imported.h"

namespace tunefarm::engine {

/// The settings' budget, or its default. 0 for no limit. Throws InputError.
Seconds budget_of(const TuneSettings& settings);

void pass_warnings_on(const Imported& model, const Observer& observer);

/// All but the program, and the name unless the settings have one.
wire::Submit job_with(const Target& target, const TuneSettings& settings);

/// Throws InputError if a hand schedule does not fit.
wire::Submit job_for(const Imported& model, const Target& target, const TuneSettings& settings,
                     const Observer& observer);

}  // namespace tunefarm::engine
