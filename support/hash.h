#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace tunefarm {

/// The 128-bit BLAKE2b hash of `bytes`, as 32 hexadecimal digits. Stored keys depend on it.
std::string content_hash(std::string_view bytes);

/// 62 bits from the system's random source: a positive number with room to count on from it.
std::int64_t random_id();

}  // namespace tunefarm
