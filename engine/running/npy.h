#pragma once

#include <tunefarm/array.h>

#include <limits>
#include <string_view>

#include "support/file.h"

namespace tunefarm::engine {

/// Reads NumPy's .npy format, versions 1 to 3, in either byte order and either axis order.
/// Throws InputError.
Array parse_npy(std::string_view file);

/// The same for a file of up to `limit` bytes.
Array read_npy(const Path& path, std::int64_t limit = std::numeric_limits<std::int64_t>::max());

std::string to_npy(const Array& array);

}  // namespace tunefarm::engine
