#pragma once

#include "engine/winners/selection.h"

namespace tunefarm::engine {

/// Compiles the model, to the settings' `output` and `emit` if those are set.
///
/// Each kernel that is not checked yet is checked on its way in, if this machine can run it, and
/// `selections` says how that went. A winner that fails gives way to the default, and its farm
/// forgets it if the key is an admin's. Throws InputError if a hand schedule fails.
Executable build(const Winners& winners, std::vector<Selection>& selections, const Path& programs,
                 const CompileSettings& settings, const Observer& observer);

}  // namespace tunefarm::engine
