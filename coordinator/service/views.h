#pragma once

#include <optional>
#include <string>

#include "coordinator/coordinator.h"

/// The JSON that does not come from the database. docs/lookup.md describes it.
namespace tunefarm::coordinator {

/// The answer, if `request` is for a view of the workers or the devices.
std::optional<wire::Envelope> live_view(const Coordinator& coordinator,
                                        const wire::Envelope& request);

/// Reads the body of a lookup. Throws InputError.
wire::Best parse_lookup(const std::string& json);

/// Has an entry for each key that was asked for, in that order.
std::string lookup_json(const wire::Best& request, const wire::Winners& found);

std::string error_json(const std::string& reason);

}  // namespace tunefarm::coordinator
