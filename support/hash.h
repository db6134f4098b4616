#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace tunefarm {

/// The 128-bit BLAKE2b hash of `bytes`, as 32 hexadecimal digits. Stored keys depend on it.
std::string content_hash(std::string_view bytes);

/// Whether it has the form of such a hash, as the key of a task or a model has.
bool is_key(const std::string& text);

/// 62 bits from the system's random source: a positive number with room to count on from it.
std::int64_t random_id();

}  // namespace tunefarm
