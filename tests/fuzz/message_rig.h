#pragma once

#include <string>
#include <string_view>

namespace tunefarm {

/// Makes a new coordinator, with the real search and the real SQL, hear what `script` says. Throws
/// if it fails in any way that is not a refusal of bad input. Returns the trials that it committed.
///
/// A script is steps of a byte for the sender, two for a length, and then that many. See the
/// source.
int play_messages(const std::string& database_url, std::string_view script);

/// One that tunes a job and says every other kind of request.
std::string sample_script();

}  // namespace tunefarm
