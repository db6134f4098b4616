#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/ir/target.h"
#include "db/records.h"

namespace tunefarm::coordinator {

/// Of those winners whose tasks differ from `task_text` only in their numbers, the one whose
/// numbers and target are closest, by their ratios.
std::optional<db::WinnerRecord> nearest_of(const std::vector<db::WinnerRecord>& winners,
                                           const std::string& task_text, const Target& target);

/// The winning decisions of the `most` kin that are closest in that way, the closest first.
std::vector<std::string> nearest_winners(const std::vector<db::Kin>& kin,
                                         const std::string& task_text, std::size_t most);

}  // namespace tunefarm::coordinator
