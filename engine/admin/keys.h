#pragma once

#include "engine/site/site.h"

namespace tunefarm::engine {

/// Writes a new farm's keys into a folder that is new or empty.
void make_farm_keys(const Path& folder);

/// Makes a key, has the lasting farm admit it, and writes it to a new `file`.
void make_key(const Site& site, const std::string& name, const std::string& role, const Path& file);

void revoke_key(Client& farm, const std::string& name);

}  // namespace tunefarm::engine
