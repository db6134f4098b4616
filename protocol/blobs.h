#pragma once

#include <functional>

#include "protocol/message.h"

/// Moves data that is too big for a message. Both throw Error.
namespace tunefarm {

inline constexpr std::int64_t kBlobPartBytes = 4 << 20;
inline constexpr std::int64_t kMostBlobBytes = 1 << 30;

/// Sends a request until it is answered, and throws if it is refused.
using FarmCall = std::function<wire::Envelope(const wire::Envelope&)>;

/// Sends nothing if the farm has it already. Either way it stays for at least ten minutes.
void send_blob(const std::string& name, std::string_view bytes, const FarmCall& call);

std::string fetch_blob(const std::string& name, const FarmCall& call);

}  // namespace tunefarm
