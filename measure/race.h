#pragma once

#include <functional>

#include "protocol/message.h"

namespace tunefarm::measure {

/// Takes one sample of a kernel.
using Timer = std::function<Milliseconds()>;

/// Alternates the two, and which goes first, so that drift hits both alike. It adds their samples
/// to `result`, and calls `check` after the candidate's first. Returns whether the candidate leads.
bool race(
    const Timer& candidate, const Timer& holder, bool confirm, wire::Result& result,
    const std::function<void()>& check = [] {});

/// The exception being handled, as a result.
wire::Result current_failure();

}  // namespace tunefarm::measure
